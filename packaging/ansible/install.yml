# Installs, configures and schedules boinc-retime on the group `boinc`. See docs/fleets.md.

- name: Set up boinc-retime
  hosts: boinc
  gather_facts: false
  become: true
  roles:
    - boinc_retime
