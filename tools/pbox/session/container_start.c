// SPDX-License-Identifier: GPL-2.0
/* Making a Tier 1 sandbox, in the order that lets nothing run before the module knows of it. */
#include <fcntl.h>
#include <string.h>

#include "changes/baseline.h"
#include "names.h"
#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/container.h"
#include "session/fs.h"
#include "session/host.h"
#include "session/layers.h"
#include "session/oci.h"
#include "session/plan.h"
#include "session/state.h"

#define RESOLV_CONF_MAX	(64 << 10)

int container_check(struct session *session, struct pb_error *err)
{
	struct container *box = xnew(struct container);
	int ret;

	*box = (struct container) {
		.session = session,
		.monitor = { .session = session, .layout = &box->layout },
		.ids = IDS_INIT,
		.stage = -1,
		.cgroup = -1,
		.root = -1,
		.runtime.loop = session->loop,
		.network = NETWORK_INIT,
	};
	session->box = box;
	ret = host_check_root(err) ?: pb_client_open(&box->client, err) ?: cgroup_check(err) ?:
	      host_find_program(RUNTIME_PROGRAM, &box->runtime.program, err) ?:
	      host_find_program(INIT_PROGRAM, &box->init_program, err) ?: host_check_state(err);
	if (!ret && session->config->net == PBOX_NET_HOLD)
		ret = host_find_program(SLIRP_PROGRAM, &box->slirp_program, err) ?:
		      host_load_tun(session->loop, err);
	return ret;
}

static int list_secrets(const struct session *session, char ***secrets, struct pb_error *err)
{
	const char *const own[] = { session->record.evidence, key_path(session->key) };
	int ret = state_secrets(secrets, err);
	size_t count = 0;

	while ((*secrets)[count])
		count++;
	for (size_t i = 0; !ret && i < ARRAY_SIZE(own); i++) {
		if (!own[i] || path_below(own[i], (*secrets)[0]))
			continue;
		*secrets = xgrow(*secrets, count + 1, sizeof(**secrets));
		(*secrets)[count++] = xstrdup(own[i]);
	}
	return ret;
}

static int plan_files(struct container *box, struct pb_error *err)
{
	const struct session *session = box->session;
	__autofree char *host = NULL, *resolv_conf = NULL;
	struct plan plan = { .layout = &box->layout };
	char **secrets;
	int ret;

	if (box->slirp_program)
		host = read_file(AT_FDCWD, "/etc/resolv.conf", RESOLV_CONF_MAX);
	resolv_conf = network_resolv_conf(host, &box->relay_dns);
	layout_init(&box->layout);
	ret = list_secrets(session, &secrets, err);
	plan.secrets = secrets;
	ret = ret ?: mounts_read(&plan.mounts, err) ?: plan_system(&plan, resolv_conf, err) ?:
	      plan_shares(&plan, session->config, err);
	pb_mounts_free(&plan.mounts);
	strings_free(secrets);
	return ret;
}

static int make_files(struct container *box, struct pb_error *err)
{
	const struct record *record = &box->session->record;

	box->stage = layers_enter(record->path, err);
	if (box->stage < 0)
		return box->stage;
	return plan_files(box, err) ?: layers_mount(&box->layout, record->path, box->stage, err) ?:
	       layout_save(&box->layout, record->dir, err) ?:
	       baseline_save(&box->layout, box->session->config, record->dir, err);
}

static int make_container(struct container *box, struct pb_error *err)
{
	const struct record *record = &box->session->record;
	__autofree char *root = NULL;
	json_t *spec;
	int ret;

	box->cgroup = cgroup_create(record->id, box->session->config, err);
	if (box->cgroup < 0)
		return box->cgroup;
	box->runtime.id = record->id;
	box->runtime.bundle = path_join(record->path, LAYERS_STAGE);
	ret = state_make(STATE_RUNTIME, &box->runtime.root, err);
	if (ret)
		return ret;
	spec = oci_container(record->id, box->init_program);
	if (!spec)
		return pb_fail(err, EILSEQ, "the path %s is not UTF-8", box->init_program);
	ret = runtime_create(&box->runtime, spec, &box->init, err);
	if (ret)
		return ret;
	root = xasprintf("/proc/%d/root", box->init.pid);
	box->root = open(root, O_PATH | O_CLOEXEC);
	return box->root < 0 ? pb_fail_errno(err, "cannot open the sandbox's root") : 0;
}

void container_read_events(struct container *box)
{
	struct pb_error err;
	int ret = pb_client_dispatch(box->client, &err);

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

/* The places that the sandbox may change.  The module refuses every other. */
static unsigned int list_mounts(const struct container *box, struct pb_mount *mounts)
{
	unsigned int count = 0;

	for (size_t i = 0; i < box->layout.count; i++) {
		const struct layer *layer = &box->layout.layers[i];

		if (layer->kind == LAYER_FILE)
			continue;
		mounts[count].path = layer->path;
		mounts[count++].file_class = layer->kind == LAYER_OVERLAY ? PBOX_FILE_REDIRECTED :
									    PBOX_FILE_PASSTHROUGH;
	}
	for (const char *const *path = oci_scratch_mounts; *path; path++) {
		mounts[count].path = *path;
		mounts[count++].file_class = PBOX_FILE_SCRATCH;
	}
	return count;
}

static void note_sandbox(struct container *box, const struct pb_sandbox_config *config)
{
	json_t *mounts = json_array();

	for (unsigned int i = 0; i < config->nr_mounts; i++) {
		const struct pb_mount *mount = &config->mounts[i];
		const char *source = layout_owner(&box->layout, mount->path)->source;
		json_t *entry = json_pack("{ss}", "class", pb_file_class_name(mount->file_class));

		if (source)
			entry = evidence_with_string(entry, "source", source);
		xjson_append(mounts, evidence_with_string(entry, "path", mount->path));
	}
	session_note(box->session, "sandbox",
		     json_pack("{si,so}", "init_pid", box->init.pid, "mounts", mounts));
}

static int register_sandbox(struct container *box, struct pb_error *err)
{
	const struct config *wanted = box->session->config;
	struct pb_mount mounts[PBOX_MOUNTS_MAX] = {};
	struct pb_sandbox_config config = {
		.name = wanted->name,
		.cgroup_fd = box->cgroup,
		.pid = box->init.pid,
		.mounts = mounts,
		.nr_mounts = list_mounts(box, mounts),
		.owned = true,
		.clock_resolution = wanted->clock_resolution,
		.has_clock_start = wanted->clock_kind == CLOCK_START_FIXED,
		.clock_start = wanted->clock_start,
		.net_mode = wanted->net,
		.hold_timeout = wanted->hold_timeout,
	};
	unsigned int opened;
	int ret = 0;

	for (opened = 0; !ret && opened < config.nr_mounts; opened++) {
		mounts[opened].fd = open_beneath(box->root, mounts[opened].path + 1, O_PATH);
		if (mounts[opened].fd < 0)
			ret = pb_fail_errno(err, "cannot open %s inside", mounts[opened].path);
	}
	box->monitor.init = box->init.pid;
	pb_client_on_event(box->client, monitor_event, &box->monitor);
	ret = ret ?: pb_sandbox_new(box->client, &config, NULL, err);
	while (opened--)
		close_fd(&mounts[opened].fd);
	if (ret)
		return ret;

	box->registered = true;
	box->on_events = must(event_new(box->session->loop->base, pb_client_fd(box->client),
					EV_READ | EV_PERSIST, on_events, box));
	event_add(box->on_events, NULL);
	note_sandbox(box, &config);
	return 0;
}

static int add_rules(struct container *box, struct pb_error *err)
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

	if (!box->slirp_program)
		return 0;
	ret = network_start(&box->network, box->session->loop, box->slirp_program, box->init.pid,
			    box->relay_dns, err);
	box->network.slirp.ended = on_network_end;
	return ret;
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
	name_tool(session, "network", box->slirp_program);
	return make_files(box, err) ?: make_container(box, err) ?: register_sandbox(box, err) ?:
	       add_rules(box, err) ?: add_network(box, err) ?: runtime_start(&box->runtime, err);
}

void container_undo(struct container *box)
{
	if (box->stage >= 0)
		layers_unmount(box->stage);
	close_fd(&box->stage);
	ids_release(&box->ids);
	monitor_free(&box->monitor);
	runtime_free(&box->runtime);
	layout_free(&box->layout);
	free(box->init_program);
	free(box->slirp_program);
}
