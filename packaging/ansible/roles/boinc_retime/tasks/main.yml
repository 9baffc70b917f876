- name: See what the host has
  ansible.builtin.stat:
    path: "{{ item }}"
    get_checksum: false
    get_mime: false
    get_attributes: false
  loop:
    - /run/systemd/system
    - /usr/sbin/cron
    - "{{ boinc_retime_cron_example }}"
  register: boinc_retime_paths

- name: Note it
  ansible.builtin.set_fact:
    boinc_retime_host_has:
      systemd: "{{ boinc_retime_paths.results[0].stat.exists }}"
      cron: "{{ boinc_retime_paths.results[1].stat.exists }}"
      package: "{{ boinc_retime_paths.results[2].stat.exists }}"

- name: Refuse a schedule that nothing would run
  ansible.builtin.fail:
    msg: boinc_retime_schedule is {{ boinc_retime_schedule }}, but this host has no {{ scheduler }}
  when: boinc_retime_schedule != 'none' and not boinc_retime_host_has[scheduler]
  vars:
    scheduler: "{{ 'cron' if boinc_retime_schedule == 'cron' else 'systemd' }}"

- name: Send the package
  ansible.builtin.copy:
    src: "{{ boinc_retime_deb }}"
    dest: "{{ boinc_retime_deb_copy }}"
    owner: root
    group: root
    mode: "0644"
  register: boinc_retime_sent

- name: Install it
  ansible.builtin.apt:
    deb: "{{ boinc_retime_deb_copy }}"
  when: not (ansible_check_mode and boinc_retime_sent is changed)

- name: Write the settings
  ansible.builtin.template:
    src: boinc-retime.conf.j2
    dest: /etc/boinc-retime.conf
    owner: root
    group: root
    mode: "0644"
    validate: boinc-retime config --config %s
  register: boinc_retime_written

- name: Schedule it
  ansible.builtin.import_tasks: schedule.yml
  when: boinc_retime_host_has.package or not ansible_check_mode

# The modules above cannot judge units and files that are not installed yet.
- name: Foresee the schedule
  ansible.builtin.debug:
    msg: would turn on the {{ boinc_retime_schedule }} schedule
  changed_when: true
  when: ansible_check_mode and not boinc_retime_host_has.package and boinc_retime_schedule != 'none'
