boinc_retime_units:
  timer: boinc-retime.timer
  watch: boinc-retime-watch.service
boinc_retime_cron_example: /usr/share/boinc-retime/cron/boinc-retime
boinc_retime_cron_file: /etc/cron.d/boinc-retime
# Kept there, so that a later run need not send it again.
boinc_retime_deb_copy: /var/cache/boinc-retime.deb
