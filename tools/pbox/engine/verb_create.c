// SPDX-License-Identifier: GPL-2.0
/* "create" and "run".  supervisor.c describes the link between the two children. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "engine/engine.h"
#include "engine/foster.h"
#include "engine/verbs.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/state.h"

struct creation {
	struct foster foster;
	int link;
};

/* The order names runc's state by another path, which no later call may use. */
static int create_container(struct foster *foster, const char *root, struct pb_error *err)
{
	struct invocation *call = foster->call;
	json_t *globals = call->globals;
	int ret;

	call->globals = must(json_copy(globals));
	if (root)
		option_set(call->globals, "root", root);
	ret = foster_spawn(foster, err);
	json_decref(call->globals);
	call->globals = globals;
	return ret;
}

static int bring_up(struct foster *foster, struct pb_error *err)
{
	struct creation *creation = container_of(foster, struct creation, foster);
	__autojson json_t *order = NULL, *ready = NULL;
	int link = creation->link;
	int ret = link_hear(link, &order, err) ?:
		  ticket_from_json(&foster->ticket, json_object_get(order, "ticket"), err) ?:
		  create_container(foster, json_string_value(json_object_get(order, "root")), err);

	if (ret)
		return ret;
	foster->process = json_incref(json_object_get(order, "process"));
	return link_say(link, json_pack("{si}", "pid", foster->pid), err) ?:
	       link_hear(link, &ready, err) ?: foster_announce(foster, err) ?:
	       foster_connect(foster, err) ?: ticket_save(&foster->ticket, foster->call, err) ?:
	       link_say(link, json_object(), err);
}

/* If the runtime failed, the id may be another container's. */
static void undo(struct foster *foster)
{
	struct creation *creation = container_of(foster, struct creation, foster);
	__autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct pb_error ignored;

	shutdown(creation->link, SHUT_WR);
	free(read_all(creation->link, CONTROL_LINE_MAX, NULL));
	if (!foster->spawned)
		return;
	ticket_remove(foster->call);
	invocation_turn(foster->call, "delete");
	option_set(foster->call->options, "force", NULL);
	invocation_run(foster->call, foster->ticket.runtime, (int[]){ null, null, null }, &ignored);
}

static int find_state(struct engine *engine, struct pb_error *err)
{
	const char *chosen = engine->terms.state;

	if (geteuid())
		return pb_fail(err, EPERM, "a sandbox needs root; run the engine as root");
	if (chosen && setenv("PBOX_STATE", chosen, 1))
		return pb_fail_errno(err, "cannot set PBOX_STATE");
	if (state_path(NULL, &engine->ticket.state, err))
		return -err->code;
	/* The Supervisor leaves the folder to which it may be relative. */
	if (setenv("PBOX_STATE", engine->ticket.state, 1))
		return pb_fail_errno(err, "cannot set PBOX_STATE");
	return 0;
}

/* Without pivot_root(), an escape from chroot() leads to the host's files. */
static int check_options(const struct invocation *call, struct pb_error *err)
{
	if (option_get(call->options, "no-pivot"))
		return pb_fail(err, EPERM, "--no-pivot leaves the host's files in reach; %s",
			       "turn off the engine's no_pivot_root");
	return verb_check_descriptors(call, err);
}

static int read_bundle(struct engine *engine, struct pb_error *err)
{
	const char *bundle = option_get(engine->call->options, "bundle") ?: ".";
	__autofree char *path = NULL;

	engine->ticket.bundle = realpath(bundle, NULL);
	if (!engine->ticket.bundle)
		return pb_fail_errno(err, "cannot find the bundle %s", bundle);
	path = path_join(engine->ticket.bundle, SPEC_FILE);
	return spec_read(path, &engine->spec, &engine->original, err);
}

static int configure(struct engine *engine, struct pb_error *err)
{
	const struct invocation *call = engine->call;
	struct terms *terms = &engine->terms;
	const struct config *config = &terms->config;
	int ret = check_options(call, err) ?:
		  terms_read(terms, option_get(call->globals, "host-file"), err) ?:
		  read_bundle(engine, err) ?:
		  terms_annotate(terms, json_object_get(engine->spec, "annotations"), err) ?:
		  terms_finish(terms, call->id, engine->spec, err);

	engine->ticket.ceilings = (struct ceilings){ config->memory, config->pids, config->cpu_quota };
	ret = ret ?: spec_harden(engine->spec, &engine->ticket.ceilings, err);
	if (!ret && config->memory && invocation_uses_systemd(call))
		spec_keep_from_swap(engine->spec);
	return ret ?: find_state(engine, err);
}

static void engine_free(struct engine *engine)
{
	terms_free(&engine->terms);
	ticket_free(&engine->ticket);
	json_decref(engine->spec);
	free(engine->original);
}

static int create(struct invocation *call, pid_t *first, struct pb_error *err)
{
	__cleanup(engine_free) struct engine engine = { .call = call, .runtime_root = -1 };
	struct creation creation = { .foster = { .call = call, .bring_up = bring_up, .undo = undo } };
	int link[2], ret;
	pid_t supervisor;

	terms_init(&engine.terms);
	if (configure(&engine, err))
		return -err->code;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link))
		return pb_fail_errno(err, "cannot start the Supervisor");
	supervisor = fork();
	if (!supervisor)
		engine_supervise(&engine, link[1]);
	close_fd(&link[1]);
	creation.link = link[0];
	creation.foster.process = json_object_get(engine.spec, "process");
	ret = supervisor < 0 ? pb_fail_errno(err, "cannot start the Supervisor") :
			       foster_start(&creation.foster, err);
	close(link[0]);
	if (ret && supervisor > 0)
		waitpid(supervisor, NULL, 0);
	*first = creation.foster.pid;
	return ret;
}

int verb_create(struct invocation *call, struct pb_error *err)
{
	pid_t first;

	return create(call, &first, err);
}

int verb_run(struct invocation *call, struct pb_error *err)
{
	bool detach = option_get(call->options, "detach"), keep = option_get(call->options, "keep");
	__autojson json_t *options = must(json_copy(call->options));
	struct pb_error ignored;
	pid_t first = 0;
	int ret;

	if (!detach && prctl(PR_SET_CHILD_SUBREAPER, 1))
		return pb_fail_errno(err, "cannot wait for the container");
	option_drop(options, "detach");
	option_drop(options, "keep");
	invocation_turn(call, "create");
	json_array_extend(call->options, options);
	ret = create(call, &first, err);
	if (ret)
		return ret;

	invocation_turn(call, "start");
	ret = verb_start(call, err);
	if (!ret && detach)
		return 0;
	ret = ret ?: foster_await(first);
	if (keep)
		return ret;
	invocation_turn(call, "delete");
	option_set(call->options, "force", NULL);
	verb_delete(call, &ignored);
	return ret;
}
