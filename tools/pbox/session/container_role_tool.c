// SPDX-License-Identifier: GPL-2.0
#include <sys/mount.h>

#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/container.h"
#include "session/fs.h"
#include "telemetry/resource.h"

/* For what does not tell of its end: a runtime's helper, outside the PID namespace. */
#define POLL_STEP	(10 * MSEC)

#define for_each_place(it, box) \
	for (struct sub_sandbox **(it) = (box)->tools.live; (it) < (box)->tools.live + ROLE_TOOLS_MAX; \
	     (it)++)

static int make_parent(struct container *box, struct pb_error *err)
{
	struct role *all = &box->roles[PBOX_ROLE_TOOL];

	if (all->cgroup < 0)
		all->cgroup = cgroup_create_child(box->cgroup, pb_role_name(all->id),
						  box->session->config, err);
	if (all->cgroup < 0)
		return all->cgroup;
	all->state = ROLE_UP;
	return 0;
}

int sub_sandbox_new(struct container *box, const struct tool_config *tool, struct role **role,
		    struct pb_error *err)
{
	struct sub_sandboxes *all = &box->tools;
	struct sub_sandbox *sub;
	unsigned int place = 0;

	while (place < ROLE_TOOLS_MAX && all->live[place])
		place++;
	if (place == ROLE_TOOLS_MAX)
		return pb_fail(err, EAGAIN, "session '%s' is running %d tools; wait for one",
			       box->session->record.name, ROLE_TOOLS_MAX);
	if (role_check_runtime(&box->roles[PBOX_ROLE_TOOL], err) || make_parent(box, err))
		return -err->code;

	sub = xnew(struct sub_sandbox);
	role_init(&sub->role, box, PBOX_ROLE_TOOL);
	sub->role.index += place;
	snprintf(sub->name, sizeof(sub->name), "call-%u", ++all->made);
	sub->budget = (struct tool_config) {
		.memory = tool->memory,
		.pids = tool->pids,
		.cpu_quota = tool->cpu_quota,
		.net = tool->net,
	};
	sub->netns = -1;
	all->live[place] = sub;
	*role = &sub->role;
	return 0;
}

static void count(const struct sub_sandbox *sub)
{
	struct container *box = sub->role.box;
	uint64_t usec;

	box->tools.came_up += sub->role.state == ROLE_UP;
	box->tools.ran += sub->role.ran;
	if (sub->role.cgroup >= 0 &&
	    cgroup_figure(sub->role.cgroup, "cpu.stat", "throttled_usec", &usec))
		box->tools.throttled_usec += usec;
}

static void leave_sandbox(struct sub_sandbox *sub)
{
	struct container *box = sub->role.box;
	struct pb_error err;

	if (!sub->reserved || !box->registered)
		return;
	container_read_events(box);
	if (pb_role_end(box->client, box->session->config->name, sub->role.cgroup, &err))
		session_fail(box->session, &err);
}

/* What cannot be removed here goes with the session. */
static void release(struct sub_sandbox *sub)
{
	struct role *role = &sub->role;
	struct container *box = role->box;

	count(sub);
	leave_sandbox(sub);
	box->monitor.inits[role->index] = 0;
	box->tools.live[role->index - PBOX_ROLE_TOOL] = NULL;
	if (role->oci.root && role->oci.id) {
		__autofree char *state = path_join(role->oci.root, role->oci.id);

		remove_tree(AT_FDCWD, state);
	}
	if (role->oci.bundle) {
		umount2(role->oci.bundle, MNT_DETACH);
		rmdir(role->oci.bundle);
	}
	role_free(role);
	cgroup_remove_child(box->roles[PBOX_ROLE_TOOL].cgroup, sub->name);
	event_drop(&sub->ending);
	close_fd(&sub->netns);
	free(sub);
}

static void look(evutil_socket_t fd, short what, void *arg)
{
	struct sub_sandbox *sub = arg;
	struct role *role = &sub->role;

	if (role_cut_short(role) || (role->cgroup >= 0 && cgroup_populated(role->cgroup, "."))) {
		cgroup_kill(role->cgroup, ".");
		timer_start(sub->ending, POLL_STEP);
		return;
	}
	if (sub->emptied)
		sub->emptied(sub->arg);
	release(sub);
}

static void look_now(struct role *role)
{
	event_active(container_of(role, struct sub_sandbox, role)->ending, 0, 0);
}

/* The kernel lets it end only after every other process of its namespace. */
static void on_init_end(struct child *init)
{
	look_now(container_of(init, struct role, init));
}

void sub_sandbox_end(struct sub_sandbox *sub, void (*emptied)(void *arg), void *arg)
{
	sub->emptied = emptied;
	sub->arg = arg;
	if (sub->ending)
		return;
	sub->ending = must(evtimer_new(sub->role.box->session->loop->base, look, sub));
	sub->role.settled = look_now;
	sub->role.init.ended = on_init_end;
	look_now(&sub->role);
}

bool sub_sandboxes_kill(struct container *box)
{
	bool left = false;

	for_each_place(place, box) {
		if (*place)
			left |= jobs_kill(&(*place)->role.jobs);
	}
	return left;
}

bool sub_sandboxes_cut_short(struct container *box)
{
	bool left = false;

	for_each_place(place, box) {
		if (*place)
			left |= role_cut_short(&(*place)->role) || (*place)->ending;
	}
	return left;
}

void sub_sandboxes_count(const struct container *box, json_t *figures)
{
	count_add(figures, "calls", box->tools.made);
	/* One whose program was not found counts too, as its Harness may report it. */
	count_add(figures, "sub_sandboxes", box->tools.came_up);
	if (json_is_integer(json_object_get(figures, "cpu_throttled_usec")))
		count_add(figures, "cpu_throttled_usec", (int64_t)box->tools.throttled_usec);
}

void sub_sandboxes_free(struct container *box)
{
	for_each_place(place, box) {
		if (*place)
			release(*place);
	}
	json_decref(box->tools.spec);
}
