// SPDX-License-Identifier: GPL-2.0
/* The OCI configuration of a role's container. */
#include <string.h>

#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/container.h"
#include "session/fs.h"
#include "session/gpus.h"
#include "session/harness.h"
#include "session/layers.h"
#include "session/oci.h"
#include "tool/wasi.h"

/* gVisor has one role, and takes its budget from the cgroup that it is given. */
bool role_has_own_cgroup(const struct role *role)
{
	return role->box->runtime.kind != RUNTIME_RUNSC;
}

/*
 * gVisor would cover an empty /tmp with its own memory, where diff and cp see nothing.  The
 * runtime follows this path on the host, so it must meet no symlink of the image's.
 */
static const char *find_own_tmp(const struct role *role)
{
	static const char path[] = LAYERS_ROOT "/tmp";
	__autoclose int tmp = role->box->runtime.kind != RUNTIME_RUNSC ? -1 :
			      open_beneath(role->stage, path, O_PATH | O_DIRECTORY);

	return tmp < 0 ? NULL : path;
}

/* Its cgroup namespace has the role's cgroup for a root, so no role sees another's. */
static void place(const struct role *role, json_t *spec)
{
	json_t *section = json_object_get(spec, "linux");
	json_t *namespaces = json_object_get(section, "namespaces");
	const struct sub_sandbox *sub = sub_sandbox_of(role);
	__autofree char *top = xasprintf("/" CGROUP_PREFIX "%s/%s", role->box->session->record.id,
					 pb_role_name(role->id));
	__autofree char *cgroup = path_join(top, sub ? sub->name : "");

	xjson_set(json_object_get(spec, "root"), "path", json_string(role->open_root ?: LAYERS_ROOT));
	if (role_has_own_cgroup(role))
		xjson_set(section, "cgroupsPath", json_string(cgroup));
	for (size_t i = 0; role->oci.netns >= 0 && i < json_array_size(namespaces); i++) {
		const json_t *type = json_object_get(json_array_get(namespaces, i), "type");

		if (!strcmp(json_string_value(type) ?: "", "network"))
			json_array_remove(namespaces, i);
	}
}

static int make_spec(const struct role *role, json_t **spec, struct pb_error *err)
{
	const struct container *box = role->box;
	struct session *session = box->session;
	__autojson json_t *made = oci_container(&(struct oci_container) {
		.id = session->record.id,
		.root = LAYERS_ROOT,
		.init = box->init_program,
		.tmp = find_own_tmp(role),
		.first_id = box->ids.first,
		.shm_size = session->config->shm_size,
		.caps = session->config->caps,
	});

	if (!made)
		return pb_fail(err, EILSEQ, "the path %s is not UTF-8", box->init_program);
	if (gpus_hand_in(session, made, err) || harness_hand_in(session, made, err))
		return -err->code;
	*spec = json_incref(made);
	return 0;
}

/* To hand something in makes a mount that lasts, so the tools have theirs in common. */
static int copy_tool_spec(const struct role *role, json_t **spec, struct pb_error *err)
{
	struct sub_sandboxes *all = &role->box->tools;

	if (!all->spec && make_spec(role, &all->spec, err))
		return -err->code;
	*spec = must(json_deep_copy(all->spec));
	return sub_sandbox_of(role)->wasi ? wasi_hand_in(role->box->session, *spec, err) : 0;
}

int role_spec(const struct role *role, json_t **spec, struct pb_error *err)
{
	if (sub_sandbox_of(role) ? copy_tool_spec(role, spec, err) : make_spec(role, spec, err))
		return -err->code;
	place(role, *spec);
	return 0;
}
