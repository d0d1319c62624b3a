// SPDX-License-Identifier: GPL-2.0
/* Making a container, in the order that lets nothing run before the module knows of it. */
#include <fcntl.h>
#include <string.h>

#include "changes/baseline.h"
#include "names.h"
#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/container.h"
#include "session/disk.h"
#include "session/fs.h"
#include "session/gpus.h"
#include "session/gvisor.h"
#include "session/layers.h"
#include "session/netns.h"
#include "session/plan_session.h"

static int mount_files(struct container *box, struct pb_error *err)
{
	return container_choose_ids(box, err) ?:
	       layers_mount(&box->layout, box->session->record.path, box->stage, &box->ids, err) ?:
	       workspace_keep(box, err);
}

/* The host has planned them, and it keeps what a comparison needs. */
static int make_guest_files(struct container *box, struct pb_error *err)
{
	if (box->session->inside->plan_files(box, err))
		return -err->code;
	box->stage = layers_enter(box->session->record.path, err);
	return box->stage < 0 ? box->stage : mount_files(box, err);
}

static int make_files(struct container *box, struct pb_error *err)
{
	const struct session *session = box->session;
	const struct record *record = &session->record;

	if (session->inside)
		return make_guest_files(box, err);
	if (session->config->disk &&
	    disk_create(session->loop, box->mkfs_program, record->path, session->config->disk, err))
		return -err->code;
	box->stage = layers_enter(record->path, err);
	if (box->stage < 0)
		return box->stage;
	return container_plan_files(box, err) ?: mount_files(box, err) ?:
	       layout_save(&box->layout, record->dir, err) ?:
	       baseline_save(&box->layout, session->config, record->dir, err);
}

/* With users of its own, the container could not furnish a namespace that is the host's. */
static int make_netns(struct container *box, struct pb_error *err)
{
	__autoclose int sys = open_beneath(box->stage, LAYERS_ROOT "/sys", O_PATH | O_DIRECTORY);

	if (sys < 0)
		return pb_fail_errno(err, "cannot open /sys inside");
	box->netns = netns_make(sys, err);
	return box->netns < 0 ? box->netns : 0;
}

/* For the other roles, and before the SUT could move its PID 1 elsewhere. */
static int keep_netns(struct container *box, struct pb_error *err)
{
	__autofree char *path = xasprintf("/proc/%d/ns/net", box->sut->init.pid);

	if (box->netns < 0)
		box->netns = open(path, O_RDONLY | O_CLOEXEC);
	return box->netns < 0 ? pb_fail_errno(err, "cannot open %s", path) : 0;
}

static int make_container(struct container *box, struct pb_error *err)
{
	const struct record *record = &box->session->record;

	box->cgroup = cgroup_create(record->id, box->session->config, err);
	if (box->cgroup < 0)
		return box->cgroup;
	if (box->runtime.kind == RUNTIME_RUNSC) {
		/* It counts its CPUs there, and says so if it cannot. */
		cgroup_enable("+cpuset");
		box->lifeline = gvisor_watch(box->cgroup, err);
		if (box->lifeline < 0)
			return box->lifeline;
	}
	return (box->ids.first ? make_netns(box, err) : 0) ?: role_create_first(box->sut, err);
}

void container_read_events(struct container *box)
{
	struct pb_error err;
	int ret = box->client ? pb_client_dispatch(box->client, &err) : 0;

	if (ret == -ENOBUFS) {
		box->monitor.gaps++;
	} else if (ret < 0) {
		event_del(box->on_events);
		session_fail(box->session, &err);
	}
}

static void on_events(evutil_socket_t fd, short what, void *arg)
{
	container_read_events(arg);
}

static void on_pause(struct pause *pause, bool paused)
{
	broker_pause(&container_of(pause, struct container, pause)->broker, paused);
}

static uint64_t clock_start(const struct config *config, const struct pb_status *status)
{
	if (config->clock_kind == CLOCK_START_FIXED && !config->network)
		return config->clock_start;
	return now_real() + status->clock_offset;
}

void container_note(struct container *box, pid_t pid, json_t *mounts,
		    const struct pb_status *status)
{
	json_t *fields = must(json_pack("{si,so}", "init_pid", pid, "mounts", mounts));

	if (status)
		xjson_set(fields, "clock_start",
			  evidence_time(clock_start(box->session->config, status)));
	if (box->ids.first)
		xjson_set(fields, "first_host_id", json_integer(box->ids.first));
	if (container_uncontained(box))
		xjson_set(fields, "uncontained", json_true());
	session_note(box->session, "sandbox", fields);
}

static void note_sandbox(struct container *box, const struct role_mounts *list,
			 const struct pb_status *status)
{
	json_t *mounts = json_array();

	for (unsigned int i = 0; i < list->inside; i++) {
		const struct pb_mount *mount = &list->all[i];
		const char *source = layout_owner(&box->layout, mount->path)->source;
		json_t *entry = json_pack("{ss}", "class", pb_file_class_name(mount->file_class));

		if (source)
			entry = evidence_with_string(entry, "source", source);
		xjson_append(mounts, evidence_with_string(entry, "path", mount->path));
	}
	container_note(box, box->sut->init.pid, mounts, status);
}

int container_register(struct container *box, pid_t pid, const struct pb_mount *mounts,
		       unsigned int nr_mounts, struct pb_status *status, struct pb_error *err)
{
	const struct config *wanted = box->session->config;
	uint32_t devices[PBOX_DEVICES_MAX];
	struct pb_sandbox_config config = {
		.name = wanted->name,
		.cgroup_fd = box->cgroup,
		.pid = pid,
		.mounts = mounts,
		.nr_mounts = nr_mounts,
		.owned = true,
		.clock_resolution = wanted->clock_resolution,
		.has_clock_start = wanted->clock_kind == CLOCK_START_FIXED,
		.clock_start = wanted->clock_start,
		.net_mode = wanted->net,
		.hold_timeout = wanted->hold_timeout,
		.pausable = wanted->pause_on_hold,
		.seed = wanted->has_seed ? wanted->seed : NULL,
		.devices = devices,
		.nr_devices = gpus_devices(box->session, devices),
	};
	int ret;

	member_configure(&box->member, &config);
	config.pod = box->pod;
	if (box->pod == PBOX_POD_JOIN) {
		config.clock_resolution = 0;
		config.has_clock_start = false;
	}
	pb_client_on_event(box->client, monitor_event, &box->monitor);
	ret = pb_sandbox_new(box->client, &config, status, err);
	if (ret)
		return ret;

	box->registered = true;
	box->on_events = must(event_new(box->session->loop->base, pb_client_fd(box->client),
					EV_READ | EV_PERSIST, on_events, box));
	event_add(box->on_events, NULL);
	box->pause.changed = on_pause;
	pause_init(&box->pause, box->session, box->client);
	return 0;
}

static int register_sandbox(struct container *box, struct pb_status *status, struct pb_error *err)
{
	__cleanup(role_mounts_close) struct role_mounts mounts;
	pid_t pid = box->sut->init.pid;
	int ret;

	box->monitor.inits[PBOX_ROLE_SUT] = pid;
	ret = role_mounts_open(box->sut, &mounts, err) ?: keep_netns(box, err) ?:
	      container_register(box, pid, mounts.all, mounts.count, status, err);
	if (!ret)
		note_sandbox(box, &mounts, status);
	return ret;
}

int container_add_rules(struct container *box, struct pb_error *err)
{
	const struct config *config = box->session->config;
	int ret = 0;

	for (unsigned int i = 0; !ret && i < config->nr_rules; i++)
		ret = pb_rule_add(box->client, config->name, config->rules[i].action,
				  &config->rules[i].dest, NULL, err);
	return ret;
}

static void on_network_end(struct child *slirp)
{
	struct container *box = container_of(slirp, struct container, network.slirp);
	struct pb_error err;

	pb_fail(&err, ENETDOWN, "%s ended, and the sandbox's network with it", box->slirp_program);
	session_fail(box->session, &err);
}

static int add_network(struct container *box, struct pb_error *err)
{
	int ret;

	if (box->session->inside && box->session->config->net == PBOX_NET_RECORD)
		return box->session->inside->connect(box, err);
	if (!box->slirp_program)
		return broker_connect(&box->broker, box->sut->init.pid, err);
	ret = network_start(&box->network, box->session->loop, box->slirp_program,
			    box->sut->init.pid, box->relay_dns, err);
	box->network.slirp.ended = on_network_end;
	return ret;
}

static int check_gvisor(struct container *box, struct pb_error *err)
{
	struct role_mounts mounts;

	if (!netns_is_cut_off(box->sut->init.pid))
		return pb_fail(err, EPERM, "%s kept a network despite --net off; %s",
			       box->runtime.program, "give another --runtime");
	role_mounts_list(box->sut, &mounts);
	note_sandbox(box, &mounts, NULL);
	return 0;
}

static int enter_private_network(struct container *box, struct pb_error *err)
{
	int hosts;

	if (!box->session->config->network)
		return 0;
	hosts = layers_open_masked(&box->layout, box->stage, box->hosts_path, O_WRONLY);
	if (hosts < 0)
		return pb_fail(err, ENOENT, "--network needs pbox's own %s; %s", box->hosts_path,
			       "put no share over it");
	return member_enter(&box->member, box->session, box->sut->init.pid, hosts, err);
}

static int contain(struct container *box, struct pb_error *err)
{
	struct pb_status status = {};
	int ret;

	if (box->runtime.kind == RUNTIME_RUNSC)
		return check_gvisor(box, err);
	ret = enter_private_network(box, err) ?: register_sandbox(box, &status, err) ?:
	      member_announce(&box->member, status.id, err);
	member_unlock(&box->member);
	return ret ?: container_add_rules(box, err) ?: add_network(box, err);
}

static void name_tool(struct session *session, const char *role, const char *path)
{
	if (path)
		xjson_set(session->tools, role, evidence_text(path, strlen(path)));
}

int container_start(struct session *session, struct pb_error *err)
{
	struct container *box = session->box;

	name_tool(session, "runtime", box->runtime.program);
	name_tool(session, "init", box->init_program);
	name_tool(session, "network", box->slirp_program ?: box->broker.program);
	name_tool(session, "runtime_version", box->runtime.version);
	name_tool(session, "disk", box->mkfs_program);
	return plan_take_image(session, &box->image, err) ?: broker_start(&box->broker, err) ?:
	       make_files(box, err) ?: make_container(box, err) ?: contain(box, err) ?:
	       role_start_first(box->sut, err);
}

void container_undo(struct container *box)
{
	workspace_release(box);
	close_fd(&box->netns);
	if (box->stage >= 0)
		layers_unmount(box->stage);
	close_fd(&box->stage);
	close_fd(&box->lifeline);
	ids_release(&box->ids);
	image_close(&box->image);
	member_free(&box->member);
	free(box->hosts_path);
	free(box->unmapped);
	free(box->excess);
	free(box->mkfs_program);
	monitor_free(&box->monitor);
	broker_free(&box->broker);
	runtime_free(&box->runtime);
	layout_free(&box->layout);
	free(box->init_program);
	free(box->slirp_program);
}
