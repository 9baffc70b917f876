argument_specs:
  main:
    short_description: Install, configure and schedule boinc-retime
    options:
      boinc_retime_deb:
        description: The package's path on the control machine.
        type: path
        required: true
      boinc_retime_schedule:
        description: What runs it. The others are turned off.
        choices: [timer, watch, cron, none]
        default: timer
      boinc_retime_settings:
        description: The keys of boinc-retime.conf(5) and their values. A list repeats its key.
        type: dict
        default: {}
      boinc_retime_projects:
        description: The settings of single projects, by URL.
        type: dict
        default: {}
