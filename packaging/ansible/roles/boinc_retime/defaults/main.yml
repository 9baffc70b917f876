# meta/argument_specs.yml describes these.
boinc_retime_schedule: timer
boinc_retime_settings: {}
boinc_retime_projects: {}
