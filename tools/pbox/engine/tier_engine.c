// SPDX-License-Identifier: GPL-2.0
/* Tiers 1 and 2, for a container that an engine describes and its own runtime creates. */
#include <libmnl/libmnl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "engine/engine.h"
#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/fs.h"
#include "session/host.h"
#include "session/stored.h"
#include "telemetry/resource.h"

#define RUNC_ROOT	"/run/runc"
#define ANCHOR_PROGRAM	"sleep"

static int find_runtime(struct container *box, struct pb_error *err)
{
	const char *wanted = box->session->config->runtime;
	struct runtime *runtime = &box->runtime;

	if (!wanted)
		return host_find_program(RUNTIME_PROGRAM, &runtime->program, err);
	if (runtime_choose(runtime, wanted, err))
		return -err->code;
	if (runtime->kind != RUNTIME_CRUN && runtime->kind != RUNTIME_RUNC)
		return pb_fail_usage(err, "runtime: the module may not see what %s runs; %s",
				     runtime->program, "name crun or runc");
	return 0;
}

static int check(struct session *session, struct pb_error *err)
{
	struct container *box = container_new(session);
	const json_t *spec = session->engine->spec;
	__autofree char *excess = spec_excess(spec, json_object_get(spec, "process"));

	layout_init(&box->layout);
	return pb_client_open(&box->client, err) ?: engine_allow_excess(box, excess, err) ?:
	       cgroup_check(err) ?: find_runtime(box, err) ?:
	       host_find_program(ANCHOR_PROGRAM, &box->init_program, err) ?:
	       engine_network_check(box, err);
}

/*
 * runc's PID 1 opens a FIFO in its state as it starts, which the module allows only on a mount
 * that it was given.  Nothing else in the container has a way to this one.
 */
static int mount_runtime_root(struct engine *engine, json_t *order, struct pb_error *err)
{
	const char *root = option_get(engine->call->globals, "root") ?: RUNC_ROOT;
	__autofree char *path = xstrdup(root), *name = NULL;

	for (char *slash = path; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0711);
	}
	mkdir(root, 0700);
	engine->runtime_root = open_tree(AT_FDCWD, root, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	if (engine->runtime_root < 0)
		return pb_fail_errno(err, "cannot mount runc's state, %s", root);
	name = xasprintf("/proc/%d/fd/%d", getpid(), engine->runtime_root);
	xjson_set(order, "root", json_string(name));
	return 0;
}

static int note_container(struct session *session, const char *used, struct pb_error *err)
{
	const struct engine *engine = session->engine;
	char given[SHA256_HEX_SIZE], hash[SHA256_HEX_SIZE];

	if (evidence_put_blob(session->evidence, engine->original, strlen(engine->original), given,
			      err) ||
	    evidence_put_blob(session->evidence, used, strlen(used), hash, err))
		return -err->code;
	session_note(session, "container", json_pack("{ss,ss,ss}", "id", engine->call->id,
						     "given_blob", given, "used_blob", hash));
	return 0;
}

/* The runtime keeps a copy of the configuration, so the engine gets its own back. */
static int create(struct container *box, struct pb_error *err)
{
	struct engine *engine = box->session->engine;
	__autofree char *path = path_join(engine->ticket.bundle, SPEC_FILE);
	__autofree char *used = spec_format(engine->spec);
	__autojson json_t *answer = NULL, *order = NULL;
	int ret = note_container(box->session, used, err);

	order = must(json_pack("{so,sO}", "ticket", ticket_to_json(&engine->ticket),
			       "process", json_object_get(engine->spec, "process")));
	if (!ret && box->runtime.kind == RUNTIME_RUNC)
		ret = mount_runtime_root(engine, order, err);
	if (ret)
		return ret;
	if (write_file(AT_FDCWD, path, used))
		ret = pb_fail_errno(err, "cannot write %s", path);
	ret = ret ?: link_say(engine->link, json_incref(order), err) ?:
		     link_hear(engine->link, &answer, err);
	if (write_file(AT_FDCWD, path, engine->original) && !ret)
		ret = pb_fail_errno(err, "cannot write %s", path);
	engine->pid = (pid_t)json_integer_value(json_object_get(answer, "pid"));
	return ret;
}

static int start(struct session *session, struct pb_error *err)
{
	struct container *box = session->box;
	struct ticket *ticket = &session->engine->ticket;
	const struct runtime *runtime = &box->runtime;

	xjson_set(session->tools, "runtime", evidence_text(runtime->program, strlen(runtime->program)));
	if (runtime->version)
		xjson_set(session->tools, "runtime_version",
			  evidence_text(runtime->version, strlen(runtime->version)));
	ticket->runtime = xstrdup(runtime->program);
	ticket->is_crun = runtime->kind == RUNTIME_CRUN;
	ticket->session = xstrdup(session->record.id);
	return stored_write(session->record.dir, TICKET_FILE, ticket_to_json(ticket), err) ?:
	       engine_network_plan(box, err) ?: create(box, err) ?: engine_adopt(box, err);
}

static void forget(struct exec *exec)
{
}

static void describe(struct session *session, json_t *status)
{
	container_describe(session, status);
	xjson_set(status, "init_pid", json_integer(session->engine->pid));
}

static void trim(json_t *values)
{
	for (const struct setting *setting = settings; setting->name; setting++) {
		const struct grant *grant = grant_find(setting->name);
		const json_t *value = json_object_get(values, setting->name);

		if (!grant || grant->leeway == LEEWAY_NONE ||
		    (json_is_integer(value) && !json_integer_value(value)))
			json_object_del(values, setting->name);
	}
}

static bool settle(struct session *session, uint64_t deadline)
{
	return tier_container.settle(session, deadline);
}

static void end_anchor(struct container *box)
{
	if (box->sut->init.running)
		kill(box->sut->init.pid, SIGKILL);
}

/* systemd removes the cgroup as soon as the anchor has left it, so that is read before. */
static int stop(struct session *session, struct pb_error *err)
{
	struct container *box = session->box;
	__autofree char *devices = resource_read_devices(box->sut->init.pid);
	bool measured;
	__autojson json_t *figures = resource_from_cgroup(box->cgroup, &measured);

	engine_network_inspect(box);
	end_anchor(box);
	if (tier_container.stop(session, err))
		return -err->code;
	pod_claim(box);
	if (measured && !session->resource_measured) {
		json_object_update(session->resource, figures);
		session->resource_measured = true;
	}
	resource_add_network(session->resource, devices, NETWORK_LINK);
	if (box->ids.first)
		guarantee_set(&session->guarantees, GUARANTEE_USER_NAMESPACE, true,
			      "the engine gave it the host's ids from %u", box->ids.first);
	overlay_record(box);
	return 0;
}

static void release(struct session *session)
{
	end_anchor(session->box);
	close_fd(&session->engine->runtime_root);
	overlay_free(&session->engine->overlay);
	tier_container.release(session);
	pod_free(&session->engine->pod);
	if (session->engine->link_news)
		mnl_socket_close(session->engine->link_news);
}

const struct tier tier_engine = {
	.check = check,
	.start = start,
	.prepare = engine_prepare,
	.launch = engine_launch,
	.signal = engine_signal,
	.forget = forget,
	.describe = describe,
	.trim = trim,
	.settle = settle,
	.stop = stop,
	.release = release,
};
