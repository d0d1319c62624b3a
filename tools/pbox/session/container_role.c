// SPDX-License-Identifier: GPL-2.0
/* Making a role's container, in the order that lets nothing run before the module knows of it. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/container.h"
#include "session/fs.h"
#include "session/layers.h"
#include "session/state.h"
#include "tool/door.h"

void role_init(struct role *role, struct container *box, enum pbox_role_id id)
{
	*role = (struct role) {
		.box = box,
		.id = id,
		.index = id,
		.stage = -1,
		.root = -1,
		.cgroup = -1,
		.oci = { .runtime = &box->runtime, .netns = -1 },
		.call.log = -1,
	};
}

static void end_call(struct role *role)
{
	event_drop(&role->timer);
	runtime_call_free(&role->call);
	role->call = (struct runtime_call){ .log = -1 };
	if (role->open_root)
		umount2(role->open_root, MNT_DETACH);
	free(role->open_root);
	role->open_root = NULL;
}

void role_free(struct role *role)
{
	end_call(role);
	loop_unwatch(&role->init);
	jobs_free(&role->jobs);
	runtime_container_free(&role->oci);
	close_fd(&role->cgroup);
	close_fd(&role->root);
	close_fd(&role->stage);
}

static int make_tool_cgroup(const struct sub_sandbox *sub, struct pb_error *err)
{
	const struct config limits = {
		.memory = sub->budget.memory,
		.pids = sub->budget.pids,
		.cpu_quota = sub->budget.cpu_quota,
	};

	return cgroup_create_child(sub->role.box->roles[PBOX_ROLE_TOOL].cgroup, sub->name, &limits,
				   err);
}

static int make_cgroup(struct role *role, struct pb_error *err)
{
	const struct container *box = role->box;

	if (sub_sandbox_of(role))
		role->cgroup = make_tool_cgroup(sub_sandbox_of(role), err);
	else if (role_has_own_cgroup(role))
		role->cgroup = cgroup_create_child(box->cgroup, pb_role_name(role->id),
						   box->session->config, err);
	else
		role->cgroup = openat(box->cgroup, ".", FOLDER_FLAGS);
	if (role->cgroup >= 0)
		return 0;
	return role_has_own_cgroup(role) ? role->cgroup : pb_fail_errno(err, "cannot open the cgroup");
}

/*
 * runc's PID 1 opens a FIFO in its state as it starts, which the module allows only on a scratch
 * mount.  And no runtime but crun shares anything between containers.
 */
static int make_runtime_state(struct role *role, struct pb_error *err)
{
	struct runtime_container *oci = &role->oci;

	oci->id = runtime_id(role->box->session->record.id, role->index);
	if (oci->runtime->kind == RUNTIME_CRUN)
		return state_make(STATE_RUNTIME, &oci->root, err);
	oci->root = path_join(oci->bundle, ROLE_RUNTIME_FOLDER);
	if (mkdir(oci->root, 0700) ||
	    mount("tmpfs", oci->root, "tmpfs", MS_NODEV | MS_NOSUID, "mode=700"))
		return pb_fail_errno(err, "cannot mount a tmpfs at %s", oci->root);
	return 0;
}

/* In the Supervisor's own mounts, for a runtime that may no longer enter the state folder. */
static int expose_root(struct role *role, struct pb_error *err)
{
	__autofree char *root = NULL;

	if (!role->box->ids.first)
		return 0;
	root = path_join(role->oci.bundle, LAYERS_ROOT);
	role->open_root = xasprintf(RUN_FOLDER "/root-%u", role->index);
	if ((mkdir(role->open_root, 0755) && errno != EEXIST) ||
	    mount(root, role->open_root, NULL, MS_BIND | MS_REC, NULL))
		return pb_fail_errno(err, "cannot mount the sandbox's root at %s", role->open_root);
	return 0;
}

static void on_call_end(struct child *runtime);
static void on_timer(evutil_socket_t fd, short what, void *arg);

static int await_call(struct role *role, enum role_state state)
{
	role->state = state;
	role->call.child.ended = on_call_end;
	role->timer = must(evtimer_new(role->box->session->loop->base, on_timer, role));
	timer_start(role->timer, RUNTIME_CALL_LIMIT);
	return 0;
}

static int run_create(struct role *role, struct pb_error *err)
{
	__autojson json_t *spec = NULL;

	return role_spec(role, &spec, err) ?:
	       runtime_create(&role->oci, json_incref(spec), &role->call, err) ?:
	       await_call(role, ROLE_CREATING);
}

static int begin_create(struct role *role, struct pb_error *err)
{
	const struct sub_sandbox *sub = sub_sandbox_of(role);

	role->oci.netns = sub && !sub->budget.net ? sub->netns : role->box->netns;
	return make_runtime_state(role, err) ?: expose_root(role, err) ?: run_create(role, err);
}

static int begin_start(struct role *role, struct pb_error *err)
{
	return runtime_start(&role->oci, &role->call, err) ?: await_call(role, ROLE_STARTING);
}

static int check_alive(const struct role *role, struct pb_error *err)
{
	if (!role->init.running)
		return pb_fail(err, ESRCH, "the sandbox ended as it was made; try more --%s",
			       sub_sandbox_of(role) ? "tool-memory" : "memory");
	return 0;
}

static void note_role(const struct role *role)
{
	json_t *fields = must(json_pack("{si}", "init_pid", role->init.pid));

	if (sub_sandbox_of(role))
		xjson_set(fields, "command", json_integer(sub_sandbox_of(role)->command));
	session_note(role->box->session, "role", with_role(fields, role->id));
}

/* The module takes a tool to be offline by its namespace, which the runtime has chosen. */
static int check_network(const struct role *role, struct pb_error *err)
{
	__autofree char *path = xasprintf("/proc/%d/ns/net", role->init.pid);
	const struct sub_sandbox *sub = sub_sandbox_of(role);
	struct stat its, sessions;

	if (!sub)
		return 0;
	if (stat(path, &its) || fstat(role->box->netns, &sessions))
		return pb_fail_errno(err, "cannot find its network namespace");
	if ((its.st_ino == sessions.st_ino) != sub->budget.net)
		return pb_fail(err, EPERM, "%s gave it the wrong network; give another --runtime",
			       role->box->runtime.program);
	return 0;
}

static int join_sandbox(struct role *role, struct pb_error *err)
{
	struct container *box = role->box;
	__cleanup(role_mounts_close) struct role_mounts mounts;
	struct pb_role_config config = {
		.id = role->id,
		.pid = role->init.pid,
		.cgroup_fd = role->cgroup,
	};
	int ret = role_mounts_open(role, &mounts, err) ?: check_network(role, err);

	config.mounts = mounts.all;
	config.nr_mounts = mounts.count;
	ret = ret ?: pb_role_start(box->client, box->session->config->name, &config, err);
	if (ret)
		return ret;
	box->monitor.inits[role->index] = role->init.pid;
	note_role(role);
	return 0;
}

static int created(struct role *role, struct pb_error *err)
{
	const struct container *box = role->box;
	__autofree char *path = box->runtime.kind == RUNTIME_RUNSC ?
				path_join(role->oci.bundle, LAYERS_ROOT) :
				xasprintf("/proc/%d/root", role->init.pid);

	if (box->ids.first && !ids_in_force(&box->ids, role->init.pid))
		return pb_fail(err, EPERM, "%s made no user namespace; give another --runtime",
			       box->runtime.program);
	close_fd(&role->root);
	role->root = open(path, O_PATH | O_CLOEXEC);
	if (role->root < 0)
		return pb_fail_errno(err, "cannot open the sandbox's root");
	if (role->id == PBOX_ROLE_HARNESS &&
	    door_open_inside(box->session, role->root, role->cgroup, &box->ids, err))
		return -err->code;
	role->state = ROLE_CREATED;
	return role->id == PBOX_ROLE_SUT ? 0 : join_sandbox(role, err) ?: begin_start(role, err);
}

static void on_init_end(struct child *init)
{
	session_wind_up(container_of(init, struct role, init)->box->session, "died");
}

static int started(struct role *role)
{
	const struct sub_sandbox *sub = sub_sandbox_of(role);

	role->state = ROLE_UP;
	if (!sub)
		role->init.ended = on_init_end;
	jobs_init(&role->jobs, role->cgroup,
		  sub ? sub->budget.memory : role->box->session->config->memory);
	return 0;
}

/* What the runtime left may be in a cgroup that the module does not enforce. */
static void give_up(struct role *role)
{
	end_call(role);
	role->state = ROLE_FAILED;
	if (role->id == PBOX_ROLE_SUT)
		return;
	pb_context(&role->failure, "cannot start %s", role_kinds[role->id].title);
	if (role->cgroup >= 0)
		cgroup_kill(role->cgroup, ".");
}

static void go_on(struct role *role, int ret)
{
	struct pb_error *err = &role->failure;
	bool creating = role->state == ROLE_CREATING;

	/* A runtime that failed may have reaped the PID 1 that it named, whose end never comes. */
	if (creating)
		loop_adopt(role->box->session->loop, &role->init,
			   ret ? 0 : runtime_call_pid(&role->call));
	end_call(role);
	if (ret || check_alive(role, err) || (creating ? created(role, err) : started(role)))
		give_up(role);
	if (role->settled && !role_is_busy(role))
		role->settled(role);
}

static void on_call_end(struct child *runtime)
{
	struct role *role = container_of(runtime, struct role, call.child);

	go_on(role, runtime_call_result(&role->oci, &role->call, &role->failure));
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct role *role = arg;

	kill(role->call.child.pid, SIGKILL);
	go_on(role, pb_fail(&role->failure, ETIMEDOUT, "'%s %s' does not end",
			    role->box->runtime.program, role->call.verb));
}

bool role_cut_short(struct role *role)
{
	if (role_is_busy(role))
		kill(role->call.child.pid, SIGKILL);
	return role_is_busy(role) || role->init.running;
}

static int outcome(const struct role *role, struct pb_error *err)
{
	if (role->state != ROLE_FAILED)
		return 0;
	*err = role->failure;
	return -err->code;
}

static int wait_for(struct role *role, struct pb_error *err)
{
	while (role_is_busy(role))
		loop_wait(role->box->session->loop, FOREVER);
	return outcome(role, err);
}

int role_create_first(struct role *role, struct pb_error *err)
{
	const struct container *box = role->box;

	role->oci.bundle = path_join(box->session->record.path, LAYERS_STAGE);
	role->stage = openat(box->stage, ".", FOLDER_FLAGS);
	if (role->stage < 0)
		return pb_fail_errno(err, "cannot open %s", role->oci.bundle);
	return make_cgroup(role, err) ?: begin_create(role, err) ?: wait_for(role, err);
}

int role_start_first(struct role *role, struct pb_error *err)
{
	return begin_start(role, err) ?: wait_for(role, err);
}

static int reserve(struct role *role, struct pb_error *err)
{
	const struct container *box = role->box;
	int ret = pb_role_reserve(box->client, box->session->config->name, role->id, role->cgroup,
				  err);

	if (ret == -EOPNOTSUPP || ret == -ERANGE)
		return pb_fail(err, EOPNOTSUPP, "the loaded module lacks the role; load this pbox's");
	if (sub_sandbox_of(role))
		sub_sandbox_of(role)->reserved = !ret;
	return ret;
}

int role_check_runtime(const struct role *role, struct pb_error *err)
{
	if (role->box->runtime.kind != RUNTIME_RUNSC)
		return 0;
	return pb_fail(err, EOPNOTSUPP, "--role %s: gVisor has the SUT alone; use crun or runc%s",
		       pb_role_name(role->id),
		       role_kinds[role->id].takes_notes ? ", or 'pbox note'" : "");
}

int role_ask(struct role *role, struct pb_error *err)
{
	struct pb_error *why = &role->failure;

	if (role->state != ROLE_ABSENT)
		return outcome(role, err);
	if (role_check_runtime(role, err))
		return -err->code;
	if (make_cgroup(role, why) || reserve(role, why) || role_mount_files(role, why) ||
	    begin_create(role, why))
		give_up(role);
	return outcome(role, err);
}
