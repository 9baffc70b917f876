# Off comes before on, so that two schedules never overlap.

- name: Turn off the other units
  ansible.builtin.systemd:
    name: "{{ boinc_retime_units[item] }}"
    enabled: false
    state: stopped
  loop: "{{ boinc_retime_units | reject('eq', boinc_retime_schedule) | list }}"
  when: boinc_retime_host_has.systemd

- name: Turn off the cron job
  ansible.builtin.file:
    path: "{{ boinc_retime_cron_file }}"
    state: absent
  when: boinc_retime_schedule != 'cron'

# The watcher reads its settings only at its start. A handler would be lost if a later task failed.
- name: Turn on the unit
  ansible.builtin.systemd:
    name: "{{ boinc_retime_units[boinc_retime_schedule] }}"
    enabled: true
    state: >-
      {{ 'restarted' if boinc_retime_schedule == 'watch' and boinc_retime_written is changed
         else 'started' }}
  when: boinc_retime_schedule in boinc_retime_units

- name: Turn on the cron job
  ansible.builtin.copy:
    src: "{{ boinc_retime_cron_example }}"
    remote_src: true
    dest: "{{ boinc_retime_cron_file }}"
    owner: root
    group: root
    mode: "0644"
  when: boinc_retime_schedule == 'cron'
