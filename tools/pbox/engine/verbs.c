// SPDX-License-Identifier: GPL-2.0
/* The table of verbs, and those that only tell the Supervisor before they are passed on. */
#include <signal.h>
#include <string.h>

#include "control/remote.h"
#include "engine/terms.h"
#include "engine/ticket.h"
#include "engine/verbs.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/host.h"

int verb_check_descriptors(const struct invocation *call, struct pb_error *err)
{
	if (strcmp(option_get(call->options, "preserve-fds") ?: "0", "0") != 0 ||
	    strcmp(getenv("LISTEN_FDS") ?: "0", "0") != 0)
		return pb_fail(err, EOPNOTSUPP, "a further descriptor would be a way out %s",
			       "that nothing records; drop --preserve-fds or socket activation");
	return 0;
}

/* For a container that has no ticket, or for none, the runtime is that of the host's file. */
static int find_runtime(struct ticket *ticket, const struct invocation *call, struct pb_error *err)
{
	__cleanup(terms_free) struct terms terms;
	const char *wanted;
	int ret;

	terms_init(&terms);
	ret = call->id ? ticket_load(ticket, call, err) : -ENOENT;
	if (ret != -ENOENT)
		return ret;
	if (terms_read(&terms, option_get(call->globals, "host-file"), err))
		return -err->code;
	wanted = terms.config.runtime ?: RUNTIME_PROGRAM;
	if (!strchr(wanted, '/'))
		return host_find_program(wanted, &ticket->runtime, err);
	ticket->runtime = xstrdup(wanted);
	return 0;
}

static int pass_on(struct invocation *call, struct pb_error *err)
{
	__autoticket struct ticket ticket = {};

	return find_runtime(&ticket, call, err) ?: invocation_become(call, ticket.runtime, err);
}

static int ask(const struct ticket *ticket, const char *verb, struct pb_error *err)
{
	__autojson json_t *reply = NULL;

	return remote_call(ticket->session, "engine", json_pack("{ss}", "verb", verb), NULL, 0, &reply,
			   err);
}

/* With no wait and no failure: a container can be ended whatever its Supervisor does. */
static void tell(const struct ticket *ticket, const struct invocation *call, int signal)
{
	__cleanup(remote_close) struct remote remote = REMOTE_INIT;
	struct pb_error ignored;

	if (ticket->session && !remote_open(ticket->session, &remote, &ignored))
		remote_request(&remote, "engine",
			       json_pack("{ss,si}", "verb", call->verb->name, "signal", signal),
			       NULL, 0, &ignored);
}

static int tell_and_pass_on(struct invocation *call, struct pb_error *err)
{
	__autoticket struct ticket ticket = {};

	if (find_runtime(&ticket, call, err))
		return -err->code;
	tell(&ticket, call, 0);
	return invocation_become(call, ticket.runtime, err);
}

/* Only a container that a live Supervisor has made a sandbox of may run. */
int verb_start(struct invocation *call, struct pb_error *err)
{
	__autoticket struct ticket ticket = {};

	return ticket_load(&ticket, call, err) ?: ask(&ticket, "start", err) ?:
	       invocation_run(call, ticket.runtime, NULL, err);
}

/* 0 for what is no signal, which the wrapped runtime will say. */
static int signal_number(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (!*end)
		return number > 0 && number < NSIG ? (int)number : 0;
	text += strncasecmp(text, "SIG", 3) ? 0 : 3;
	for (int i = 1; i < NSIG; i++) {
		if (!strcasecmp(text, sigabbrev_np(i) ?: "?"))
			return i;
	}
	return 0;
}

/* Evidence that could not be sealed is no reason to keep the container. */
static int await_seal(const struct ticket *ticket, const struct invocation *call,
		      struct pb_error *err)
{
	__cleanup(record_close) struct record record = RECORD_INIT;

	if (!option_get(call->options, "force") && ask(ticket, "delete", err) == -EBUSY)
		return -EBUSY;
	if (remote_stop(ticket->session, &record, err) == -EOWNERDEAD)
		pb_error_print("pbox-runtime", err, false);
	return 0;
}

/* When PID 1 of a namespace is killed, so is every other process there. */
static bool has_own_pids(const struct ticket *ticket)
{
	__autofree char *path = path_join(ticket->bundle, SPEC_FILE);
	__autojson json_t *spec = NULL;
	const json_t *namespace;
	struct pb_error ignored;

	namespace = spec_read(path, &spec, NULL, &ignored) ? NULL : spec_namespace(spec, "pid");
	return namespace && !json_string_length(json_object_get(namespace, "path"));
}

/*
 * For "kill --all KILL", which would take the anchor too before the cgroup's figures are read.
 * containerd asks for that after each container's end, so one that has ended is sealed first.
 */
static bool kill_all_but_anchor(const struct ticket *ticket, struct invocation *call)
{
	__autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct pb_error ignored;

	if (!ticket->session || !invocation_uses_systemd(call) || !has_own_pids(ticket))
		return false;
	option_drop(call->options, "all");
	if (!invocation_run(call, ticket->runtime, (int[]){ null, null, null }, &ignored))
		return true;
	option_set(call->options, "all", NULL);
	await_seal(ticket, call, &ignored);
	return false;
}

static int verb_kill(struct invocation *call, struct pb_error *err)
{
	int number = signal_number(json_string_value(json_array_get(call->operands, 1)) ?: "TERM");
	__autoticket struct ticket ticket = {};

	if (find_runtime(&ticket, call, err))
		return -err->code;
	if (number)
		tell(&ticket, call, number);
	if (number == SIGKILL && option_get(call->options, "all") && kill_all_but_anchor(&ticket, call))
		return 0;
	return invocation_become(call, ticket.runtime, err);
}

int verb_delete(struct invocation *call, struct pb_error *err)
{
	__autoticket struct ticket ticket = {};
	int ret = find_runtime(&ticket, call, err);

	if (!ret && ticket.session)
		ret = await_seal(&ticket, call, err);
	ret = ret ?: invocation_run(call, ticket.runtime, NULL, err);
	if (!ret)
		ticket_remove(call);
	return ret;
}

static int update_within(const struct ticket *ticket, struct invocation *call, struct pb_error *err)
{
	const char *given = option_get(call->options, "resources");
	__autojson json_t *resources = NULL;
	__autofree char *text = NULL, *path = NULL;
	__autoclose int file = -1;

	if (!given || json_array_size(call->options) > 1)
		return pb_fail_usage(err, "the container has a ceiling; give --resources alone");
	text = strcmp(given, "-") ? read_file(AT_FDCWD, given, SPEC_SIZE_MAX) :
				    read_all(STDIN_FILENO, SPEC_SIZE_MAX, NULL);
	if (!text)
		return pb_fail_errno(err, "cannot read --resources %s", given);
	if (spec_parse(text, &resources, err) || spec_limit(resources, &ticket->ceilings, true, err))
		return pb_context(err, "--resources");
	file = spec_offer(resources, &path, err);
	if (file < 0)
		return file;
	option_set(call->options, "resources", path);
	return invocation_run(call, ticket->runtime, NULL, err);
}

static int verb_update(struct invocation *call, struct pb_error *err)
{
	__autoticket struct ticket ticket = {};
	const struct ceilings *ceilings = &ticket.ceilings;

	if (find_runtime(&ticket, call, err))
		return -err->code;
	tell(&ticket, call, 0);
	if (ceilings->memory || ceilings->pids || ceilings->cpu_quota)
		return update_within(&ticket, call, err);
	return invocation_become(call, ticket.runtime, err);
}

#define STARTING	"console-socket= pid-file= pidfd-socket= preserve-fds="
#define CREATING	STARTING " b,bundle= no-pivot no-new-keyring"
#define UPDATING	"r,resources= blkio-weight= cpu-period= cpu-quota= cpu-share= " \
			"cpu-rt-period= cpu-rt-runtime= cpuset-cpus= cpuset-mems= memory= " \
			"memory-reservation= memory-swap= pids-limit="

const struct verb verbs[] = {
	{ "create", "[--bundle DIR] [--pid-file FILE] [--console-socket PATH] ID",
	  "Create a container, and begin its session", CREATING, 1, 1, verb_create },
	{ "start", "ID", "Let it run", "", 1, 1, verb_start },
	{ "run", "[--detach] [--keep] [OPTION of create]... ID",
	  "Create, start, wait for and delete it", CREATING " d,detach keep", 1, 1, verb_run },
	{ "exec", "[--detach] [--tty] [--cwd DIR] [--env K=V] [--user UID] ID COMMAND...",
	  "Run one more process in it, which --process FILE may describe",
	  STARTING " p,process= d,detach t,tty cwd= e,env= u,user=", 1, -1, verb_exec },
	{ "kill", "[--all] ID [SIGNAL]", "Send it a signal", "a,all", 1, 2, verb_kill },
	{ "delete", "[--force] ID", "Wait until its evidence is sealed, and remove it", "f,force",
	  1, 1, verb_delete },
	{ "pause", "ID", "Freeze its processes", "", 1, 1, tell_and_pass_on },
	{ "resume", "ID", "Thaw them", "", 1, 1, tell_and_pass_on },
	{ "update", "--resources FILE ID", "Change its limits, within pbox's ceilings", UPDATING,
	  1, 1, verb_update },
	{ "state", "ID", "Show its state", "", 1, 1, pass_on },
	{ "ps", "[--format FORMAT] ID [OPTION of ps]...", "List its processes", "f,format=", 1, -1,
	  pass_on },
	{ "events", "[--stats] [--interval T] ID", "Show its figures, under runc",
	  "stats interval=", 1, 1, pass_on },
	{ "list", "[--format FORMAT] [--quiet]", "List the containers", "f,format= q,quiet", 0, 0,
	  pass_on },
	{ "features", "", "Say what the wrapped runtime can do", "", 0, 0, pass_on },
	{ "spec", "[--bundle DIR]", "Write a config.json to start from", "b,bundle=", 0, 0, pass_on },
	{}
};
