boinc-retime.conf(5)

# NAME

boinc-retime.conf - settings for boinc-retime

# SYNOPSIS

_/etc/boinc-retime.conf_

# DESCRIPTION

A setting is taken from the first of these that has it:

. An option on the command line
. A variable in the environment
. The project's section of this file
. The top of this file
. The default

*boinc-retime config* shows each value and where it came from. An unknown key or
variable, or a wrong value, is an error (exit 78) even where it is outranked.

The file need not exist. *--config* or *BOINC_RETIME_CONFIG* names another, which
must; /dev/null stands for none. A change takes effect at the next command. The
watcher reads its settings once, so restart it: *sudo systemctl restart
boinc-retime-watch*. BOINC is not disturbed by that.

# SYNTAX

The file is UTF-8 text of up to 1 MiB. Each line is _key_ = _value_, without
quotes, and a key may appear once in a section. A # at the start of a line or
after a space begins a comment; in a command, that is left to the shell.

A time is such as 90s, 10m, 2h or 1d; a number alone is seconds.
Folders are full paths. A switch is true,
yes, on or 1, or else false, no, off or 0.

# SETTINGS

Each is also an option of the same name, which *boinc-retime*(1) describes in full,
and the variable shown. An empty variable counts as unset. An option turns a
switch off as in *--all=false*.

*data-dir* = _dir_ (*BOINC_RETIME_DATA_DIR*)
	BOINC's data folder. By default it is found from the running client.

*all* = _switch_ (*BOINC_RETIME_ALL*)
	Handle every client on this host. If this file says so, *--data-dir* on the
	command line still chooses one client. The default is false.

*speed* = _vendor_:_number_=_gflops_ (*BOINC_RETIME_SPEED*)
	A card's speed, instead of probing it. The file has a line for each card, and
	the variable a list with spaces or commas. Each card is a setting of its own.
	One that BOINC does not have is a warning here, and an error as an option.

*headroom* = _n_ (*BOINC_RETIME_HEADROOM*)
	Raise limits to _n_ times the run time expected on the slowest card. The
	default is 10.

*min-headroom* = _n_ (*BOINC_RETIME_MIN_HEADROOM*)
	A task with less headroom is at risk. The default is 3. It cannot exceed
	*headroom*. If the two clash, the command line beats a variable, which beats
	the project's section, which beats the top of the file.

*max-loss* = _time_ (*BOINC_RETIME_MAX_LOSS*)
	The most unsaved work that a restart may discard, per task. The default is 2m.
	A restart that saves a task from being aborted may exceed the default, as long
	as it saves more than it costs. A value that you set is never exceeded, even if
	a task is then aborted.

*wait* = _time_ (*BOINC_RETIME_WAIT*)
	How long to wait for checkpoints before deferring. The default is 10m.

*horizon* = _time_ (*BOINC_RETIME_HORIZON*)
	Make *fix* restart the client only for tasks that could fail this soon.

*allow-card-change* = _switch_ (*BOINC_RETIME_ALLOW_CARD_CHANGE*)
	Go ahead when a running task cannot be kept on its card. The default is false.

*stop-command* = _command_ (*BOINC_RETIME_STOP_COMMAND*)
	A shell command that stops the client. It is set together with
	*start-command*, in one place. With several clients, set *data-dir* beside
	them: the two commands are then used for that folder only. Without *data-dir*,
	they are refused (exit 69) while more than one client is running.

*start-command* = _command_ (*BOINC_RETIME_START_COMMAND*)
	A shell command that starts the client. Both are checked for /bin/sh's syntax
	before anything is done.

*notify-command* = _command_ (*BOINC_RETIME_NOTIFY_COMMAND*)
	A shell command to run for each event of the log, with the event as a line of
	JSON on its standard input.

*probe-dir* = _dir_ (*BOINC_RETIME_PROBE_DIR*)
	Where the probe programs are, if not where they were installed.

*probe-timeout* = _time_ (*BOINC_RETIME_PROBE_TIMEOUT*)
	How long a probe program may take. The default is 30s.

# PROJECTS

A line such as *[project Einstein@Home]* begins a section, which runs to the next
one. Give the project's name or its URL, in any case; if both have a section, the
URL's is used. A URL's scheme, a leading www. and a final slash make no
difference. A section that matches no attached project gives the warning
_setting-unmatched_, which *config* and *status* show.
*--quiet* hides it, since one file may serve hosts with different
projects. There may be up to 1000 sections, with these keys:

*ignore* = _switch_
	*fix* and *watch* do not judge the project's tasks, correct its values or
	restart the client for it. When they restart it for another project, they
	still wait for these tasks' checkpoints and keep them on their cards. They
	then raise a started task's limit if the restart would shorten it, or if the
	task is seen to need more. *undo* still puts back what was changed earlier.
	The default is false.

*headroom* = _n_
	As above, for this project.

*min-headroom* = _n_
	As above, for this project.

*max-loss* = _time_
	As above, for this project's tasks.

# OWNER AND MODE

*stop-command*, *start-command*, *notify-command* and *probe-dir* name programs to
run, often as root. A file that sets any of them must belong to root or to whoever runs
*boinc-retime*. Only that owner and root's group may have the right to write it.
Otherwise *config* warns, and every other command refuses the file.

# EXAMPLE

```
wait = 30m
speed = nvidia:0=900
speed = nvidia:1=130

[project https://primes.example/]
headroom = 20

[project Pulsars]
ignore = true
```

# SEE ALSO

*boinc-retime*(1)
