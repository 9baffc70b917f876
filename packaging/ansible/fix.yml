# Runs `boinc-retime fix` on the group `boinc`, a few hosts at a time. See docs/fleets.md.
#
# The reports quote names that projects chose. Ansible does not template what a command printed,
# but some releases forget that for text read through `hostvars`, so only our own words go that way.

- name: Fix the hosts in turn
  hosts: boinc
  serial: "{{ boinc_retime_serial | default('25%') }}"
  gather_facts: false
  become: true

  # Ansible gives up when a whole batch fails, so no host may fail before the summary.
  tasks:
    - name: Run boinc-retime fix
      ansible.builtin.command:
        argv: >-
          {{ [boinc_retime_program | default('boinc-retime'), 'fix', '--json',
              ['--dry-run'] if ansible_check_mode else [],
              boinc_retime_options | default([])] | flatten }}
      check_mode: false
      register: run
      changed_when: false
      failed_when: false
      ignore_errors: true
      ignore_unreachable: true

    # Ansible walks the whole of a variable at each use, which takes minutes for a long queue.
    - name: Keep what matters of its report
      ansible.builtin.set_fact:
        run: >-
          {%- set text = run.stdout | default('') -%}
          {%- set report = text | from_json if text is match('(?s)[{].*[}]$') else {} -%}
          {{ {'reached': run is not unreachable,
              'code': run.rc | default(none),
              'complaints': [run.msg | default(''), run.stderr | default(''),
                             run.module_stderr | default('')],
              'outcome': report.outcome | default('failed'),
              'changed': report.changed | default(false) or report.restarted | default(false),
              'client_running': report.client_running | default(false),
              'findings': report.findings | default([]),
              'error': report.error | default(none)} }}

    - name: Judge it
      ansible.builtin.set_fact:
        boinc_retime_outcome: "{{ outcome }}"
        boinc_retime_reason: >-
          {{ reasons | select | map('regex_replace', '[\x00-\x1f\x7f-\x9f]', ' ') | map('trim')
             | join('; ') }}
      changed_when: has_changed or outcome == 'would-change'
      vars:
        codes: "{{ run.findings | map(attribute='code') | list }}"
        # Putting back a client that an earlier run left paused or stopped is a change too.
        has_changed: "{{ run.changed or 'run-finished' in codes }}"
        # What a dry run found in the way of a restart. An error is a refusal; a warning may pass.
        obstacles: >-
          {{ run.findings | selectattr('code', 'in', ['restart-blocked', 'abort-on-exit',
                                                      'tasks-would-be-discarded']) | list
             if run.outcome == 'would-change' and run.client_running else [] }}
        outcome: >-
          {%- if not run.reached -%} unreachable
          {%- elif run.code == 80 -%} STOPPED
          {%- elif run.code == 75 -%} deferred
          {%- elif run.code not in [0, 2] or run.outcome == 'failed' -%} failed
          {%- elif 'error' in obstacles | map(attribute='severity') -%} would-fail
          {%- elif has_changed -%} changed
          {%- elif ansible_check_mode and 'run-unfinished' in codes -%} would-change
          {%- else -%} {{ 'would-change' if run.outcome == 'would-change' else 'unchanged' }}
          {%- endif -%}
        problems: "{{ [run.error] if run.error else obstacles }}"
        reasons: >-
          {{ problems | map(attribute='message') | zip(problems | map(attribute='remedy')) | flatten
             or (run.complaints + ['exit %s' % run.code if run.code is number else '']
                 if outcome in ['failed', 'unreachable'] else []) }}

    - name: Show trouble without waiting for the rest
      ansible.builtin.fail: &trouble
        msg: "{{ boinc_retime_outcome }}: {{ boinc_retime_reason }}"
      when: &in_trouble boinc_retime_outcome in ['STOPPED', 'failed', 'would-fail', 'unreachable']
      ignore_errors: true

- name: Report
  hosts: boinc
  gather_facts: false

  tasks:
    - name: Why some hosts wait
      ansible.builtin.debug:
        msg: "{{ boinc_retime_reason }}"
      when: boinc_retime_outcome in ['deferred', 'would-change'] and boinc_retime_reason != ''

    - name: Summary
      ansible.builtin.debug:
        msg: "{{ lines.splitlines() }}"
      vars:
        outcomes: >-
          {{ ansible_play_hosts | map('extract', hostvars, 'boinc_retime_outcome') | list }}
        lines: |
          {% for outcome, pairs in ansible_play_hosts | zip(outcomes) | groupby(1) %}
          {% set label = '!!! BOINC IS LEFT STOPPED' if outcome == 'STOPPED' else outcome %}
          {{ label }} ({{ pairs | length }}): {{ pairs | map('first') | join(', ') }}
          {% endfor %}
      run_once: true

    - name: Hosts that need attention
      ansible.builtin.fail: *trouble
      when: *in_trouble
