boinc-retime(1)

# NAME

boinc-retime - keep BOINC from aborting tasks on a host whose GPUs differ in speed

# SYNOPSIS

*boinc-retime* _command_ [_options_]

# DESCRIPTION

BOINC gives all of a vendor's GPUs one speed, so a task has the same time limit
on every card. A slow card's tasks then end with exit 197, "exceeded elapsed
time limit", and the client's estimates are wrong.

*boinc-retime* measures each card and corrects three numbers in the client's
files, from the cards that each task can be given:

- *rsc_fpops_bound* sets a task's limit. It is raised and never lowered, and the
  edit lasts for the life of the task.
- *flops* sets the estimates. It becomes the mean speed of the cards, unless it is
  that already. The server overwrites it with its next task, and the raised
  limits hold even so.
- The duration correction factor is fitted to the job log, unless the project
  does not use one. The client goes on adjusting it.

New tasks arrive unedited, so leave *watch* running; *setup* sees to that. It and *fix*
record the run times of real tasks, which come to outrank the measurements.

*fix* restarts a running client only when a task is at risk or, once a day, when
estimates are off by more than twice and the correction would last. It waits for
checkpoints first, and puts each running task back on its card. A client that is
not running is edited and not started.

The client is left running, with exit 69, if a restart would do harm: if it would
come back without one of its cards, as after a driver upgrade, or if its
cc_config.xml would crash it. A VirtualBox or Docker task counts by what a stop
would really discard, whatever checkpoints it reports.

Run it with sudo, or as the owner of the data folder. Anyone else sees too little
for a true answer and gets exit 77, though *status* still gives a script or a
monitor what it can, with the finding _records-unreadable_. Root acts as that owner for
everything but stopping and starting a system service, the commands that you give
it, its own notes, and *doctor*'s listing of the cards.

# COMMANDS

*setup*
	Checks that the client can be restarted, measures the cards, and turns on
	the watcher's systemd service, now and at every boot. It ends by saying that
	the host is protected, or else why not and what to type, with exit 69. It is
	safe to repeat. The service reads only /etc/boinc-retime.conf, not *setup*'s
	options. Without systemd, it shows the command to keep running.

*status*
	Says whether the host is protected. Then shows the cards, the running tasks,
	each app's headroom on each card, and the tasks at risk. Headroom is the time
	limit over the expected run time. Changes nothing.

*probe*
	Measures the cards and caches their speeds until a card or its driver
	changes. Pauses GPU work meanwhile. Also works where BOINC is absent. A card
	that cannot be measured counts as BOINC rates it, until real tasks show its speed.

*fix*
	Corrects limits and estimates. Before an edit, it measures any card whose
	speed is not yet known.

*undo*
	Puts back the values that *fix* changed, in today's files. It leaves any that
	the client or a server has changed since, and any bound that a started task
	could not finish without. It first takes out the rules that *--apply* added.
	Stop the watcher first, or it will do its work again.

*watch*
	Stays running and follows the tasks. When one is seen to be running out of
	time, it fixes the whole queue in one restart. It outlives the client's
	restarts, never starts a client that you stopped, and ends on SIGTERM or
	SIGINT. It prints a line when something happens; with *--json*, one document
	at the end.

*log*
	Shows the last 1,000 events with their times: restarts, tasks saved, and
	trouble as it comes and goes.

*history*
	Shows the recorded run times, tasks a day, tasks saved and failures, for each
	app and card. With *--project* and a project's name or URL, shows only that one.

*doctor*
	Says why tasks fail or never start, with the evidence and a remedy. Changes
	nothing unless it is given *--apply*.

*move* *--project* _project_ *--app* _name_ *--from* _class_ *--to* _class_
	Moves unstarted tasks to another installed version of their app, and works
	out their limits again. A class is a plan class, or cpu for the version that
	has none. The server still books a moved task to its old version, which may
	cost credit or validation, so nothing is moved without *--yes*.

*split*
	Gives each kind of card a BOINC client of its own, so that projects keep a
	speed and choose an app for each. The fastest card stays with the client that
	you have, unless that card fails an app's tasks. Defers while a started task
	is on a card that is to leave, or the other cards could not finish the queue
	in time; a later run, *fix* or *watch* completes it. Refuses a host that uses
	an account manager. Needs *--yes*.

*join*
	Goes back to one client, once the others have finished and reported their
	tasks, or calls off a *split* that is still waiting. Also waits for any
	queued task whose app has no code for a returning card. Needs *--yes*.

*config*
	Checks the settings, and shows each value and where it came from. Lists the
	host's projects, and marks a section that matches none. Needs no BOINC.
	*boinc-retime config --config* _file_ checks a file before it is
	installed.

*help* [_command_]
	Lists the commands, or shows the options that affect one, with an example.

If *boinc-retime* is killed while the client is stopped, the next command that may
change something starts the client again. Run it as the same user, and with the
same *--data-dir* if there was one.

# OPTIONS

Options come after the command. Many can also be set in the environment or in
/etc/boinc-retime.conf, which they outrank; see *boinc-retime.conf*(5). A command
accepts a setting that does not affect it, so scripts can share one list.

A _time_ is such as 90s, 10m, 2h, 1d or 1h30m; a number alone is seconds. A
_project_ is its name, in any case, or its URL.

*--config* _file_
	Read _file_ instead of /etc/boinc-retime.conf. /dev/null stands for none.

*--data-dir* _dir_
	BOINC's data folder. The default is the running client's, then
	/var/lib/boinc, /var/lib/boinc-client and ~/.var/app/edu.berkeley.BOINC.

*--all*
	Handle every client on this host; see *SEVERAL CLIENTS*.

*--json*
	Print one JSON document on standard output, on failure too.

*--verbose*
	Show every task and every value. Without it, like tasks share a row, and
	*status*, *doctor* and *fix* keep to about one screen.

*--quiet*
	Print nothing on success, not even warnings. *status* shows those.

*--dry-run*
	Show the plan, and anything that would block it. Write, pause and stop
	nothing. A card that has not been measured counts at its nominal speed.

*--force*
	Apply the plan even when nothing is at risk. Overrides no safety check.

*--detailed-exit-code*
	Exit 2 when something changed, or would.

*--speed* _vendor_:_number_=_gflops_
	A card's FP32 speed, instead of probing it. The vendor is nvidia, amd or
	intel, and the number is BOINC's. Repeatable. Give real figures: one far
	below BOINC's own is taken to mean that BOINC overrates the card.

*--headroom* _n_
	Raise limits to _n_ times the run time expected on the slowest card. The
	default is 10.

*--min-headroom* _n_
	A task with less headroom on any card that it can be given is at risk. The
	default is 3.

*--max-loss* _time_
	The most unsaved work that a restart may discard, per task. The default is 2m.
	A restart that saves a task from being aborted may exceed the default, as long
	as it saves more than it costs. A value that you give is never exceeded, even
	if a task is then aborted.

*--wait* _time_
	How long to wait for checkpoints, or for a project's reply, before deferring. The default is 10m.

*--horizon* _time_
	Make *fix* restart the client only for tasks that could fail before the next
	run, which is this far off. It then says when a run is needed.

*--allow-card-change*
	Go ahead when a running task cannot be kept on its card, instead of
	deferring. Some apps fail when they resume on another card. A rescue goes
	ahead without this option, if the abort would lose more than that task could.

*--stop-command* _command_, *--start-command* _command_
	Shell commands that stop and start the client, for containers and other
	supervisors. They run as whoever started *boinc-retime*. Without them, it
	uses the client's systemd unit or init script, or else starts the client
	again itself, as it was started before.

*--include-cpu*
	With *probe*, also measure OpenCL CPU devices.

*--format* _format_
	With *status*, print for a monitor: prometheus, nagios or classad. With
	nagios, the exit code is 0 to 3, as Nagios reads it. With classad, it lists
	the cards where BOINC is absent, and *probe* takes that format too, to add
	their speeds.

*--apply*
	With *doctor*, write the *exclude_gpu* rules that it proposes into
	cc_config.xml, and have the client read them. With *watch*, add such a rule as
	soon as one card keeps failing an app that works on another. *undo* takes
	the rules out.

*--limits*, *--rules*
	With *undo*, put back only the limits and estimates; take out only the rules.

*--count* _n_, *--match* _pattern_
	With *move*, take no more than _n_ tasks, those due last; take only those
	whose names fit the shell pattern.

*--card* _vendor_:_number_
	With *split*, give only this card, with any of its model, a client of its own.
	Repeatable.

*--tasks-per-card* _vendor_:_number_=_n_
	With *split*, run _n_ tasks at once, from 1 to 16, on each card of that card's
	client. Repeatable.

*--yes*
	With *move*, *split* or *join*, go ahead. Without it, the plan is shown, nothing is written, and
	the exit status is 64.

*--svg* _file_
	With *history*, also draw the run times against their limits.

*--notify-command* _command_
	A shell command to run for each event of the log, with the event as a line of
	JSON on its standard input. It is killed after 30 seconds, and never delays a
	rescue.

*--probe-dir* _dir_
	Where the probe programs are, if not where they were installed.

*--probe-timeout* _time_
	How long a probe program may take. The default is 30s.

*--help*, *--version*
	Print the usage or the version.

# SEVERAL CLIENTS

After *split*, every command but *move* covers all of the host's clients without
*--all*. To reach an extra client alone, name its folder with *--data-dir*.

With *--all*, a command runs in turn for each client that is running, for each of
the usual data folders that exists, and for the one that *--data-dir* names. A
client in a container is found only by that name; *--stop-command* and
*--start-command* then apply to it alone. Only root can reach other users' clients.
One that is out of reach is left out, with the warning _client-not-handled_.

The clients share the cards, so these are measured once, with every client's GPU
work paused, at a moment when no task would lose more than *--max-loss*. If a
running client cannot be paused, or is left out, *probe* fails or defers, and *fix*
goes on with nominal speeds. The probe runs as one of the folders' owners and all
clients take its figures, so do not use *--all* where those users cannot trust
each other.

One client's failure or deferral does not stop the rest. The exit status is the
worst of them: any failure outranks a deferral, and the highest failure wins.
JSON has each client's own document under _clients_, and their sum at the top.

*watch* needs one client to begin with. It follows all clients at once, and takes on any
that starts later. It does not measure the cards while several run, so run
*probe --all* once. *move* and *--svg* take one client, and refuse if *--all* finds
several.

# ENVIRONMENT

*NO_COLOR*, if it is not empty, turns off the colours on a terminal. For the
variables that hold settings, see *boinc-retime.conf*(5).

# EXIT STATUS

|[ 0
:< Done, or nothing to do
|  2
:  Something changed or would, with *--detailed-exit-code*
|  64
:  Wrong usage
|  65
:  An input file is unusable
|  66
:  No BOINC data was found
|  69
:  Something needed is unavailable, the action is unsafe, or *fix* was too late for a task
|  70
:  A bug
|  74
:  An I/O error
|  75
:  Deferred or interrupted, or another run has held the lock for 5 seconds
|  77
:  Permission was denied
|  78
:  The configuration file or a variable is wrong
|  80
:  *The client was left stopped*; the message says what to do

# FILES

_/etc/boinc-retime.conf_
	The settings; see *boinc-retime.conf*(5).

_retime/retime.db_, in the data folder
	Cached speeds, recorded runs, the original values, and the journal of a run under way.
	If it is damaged, it is set aside as _retime.db.damaged_, and the run goes on.

_retime/\*.xml_
	The last five copies of each file from before an edit. Do not copy an old
	state file back, as a server may then abandon the host's tasks; use *undo*.

_retime-split/_, in the data folder
	The record of a *split*, and the data folder of each extra client.

_/var/lib/boinc-retime_
	Root's note of each service that it has stopped and not yet started again, and
	of the data folders that it has found by their clients. Other users keep the
	second in _~/.local/state/boinc-retime_.

# EXAMPLES

Protect this host:

	sudo boinc-retime setup

See what would change:

	boinc-retime fix --dry-run

Where the watcher cannot be used, protect new tasks every hour from /etc/cron.d:

```
PATH=/usr/local/bin:/usr/bin:/bin
17 * * * * root boinc-retime fix --quiet --horizon 1h
```

A client in a container, from the host:

```
boinc-retime fix --data-dir /srv/boinc \\
    --stop-command 'docker stop -t 90 boinc' \\
    --start-command 'docker start boinc'
```

# SEE ALSO

*boinc-retime.conf*(5), *boinc*(1), *boinccmd*(1)
