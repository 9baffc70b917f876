# Prints a row for each host of the group `boinc`, and changes nothing. See docs/fleets.md.

- name: Ask each host
  hosts: boinc
  gather_facts: false
  become: true

  tasks:
    - name: Run boinc-retime status
      ansible.builtin.command:
        argv: >-
          {{ [boinc_retime_program | default('boinc-retime'), 'status', '--json',
              boinc_retime_options | default([])] | flatten }}
      check_mode: false
      register: run
      changed_when: false
      failed_when: false
      ignore_errors: true
      ignore_unreachable: true

    # Some releases template text that is read through `hostvars`, so only plain characters go on.
    - name: Make its row
      ansible.builtin.set_fact:
        boinc_retime_row: >-
          {%- set text = run.stdout | default('') -%}
          {%- set report = text | from_json if text is match('(?s)[{].*[}]$') else {} -%}
          {%- set clients = report.clients | default([report]) -%}
          {%- set cards = clients | map(attribute='devices', default=[]) | flatten
                          | selectattr('use', '==', 'used') | map(attribute='name') -%}
          {%- set findings = report.findings | default([]) -%}
          {%- set worst = findings | selectattr('severity', '==', 'error') | list
                          + findings | selectattr('severity', '==', 'warning') | list -%}
          {%- if run is unreachable -%} {%- set row = ['unknown', '-', '-', 'unreachable'] -%}
          {%- elif run.rc | default(1) != 0 or not report.protection | default(none) -%}
          {%- set row = ['unknown', '-', '-', 'status failed or is too old'] -%}
          {%- else -%}
          {%- set row = ['yes' if report.protection.protected else 'NO', cards | join(', ') or '-',
                         report.protection.tasks_saved or 0,
                         worst[0].code if worst else report.protection.reason or '-'] -%}
          {%- endif -%}
          {{ row | map('string') | map('regex_replace', '[^A-Za-z0-9 ,.()-]', '?') | list }}

    - name: Summary
      ansible.builtin.debug:
        msg: "{{ lines.splitlines() }}"
      vars:
        lines: |
          {% set layout = '%-16s %-9s %-40s %11s  %s' %}
          {{ layout % ('host', 'protected', 'cards', 'tasks saved', 'worst finding') }}
          {% for host in ansible_play_hosts %}
          {{ layout | format(host, *hostvars[host].boinc_retime_row) }}
          {% endfor %}
      run_once: true
