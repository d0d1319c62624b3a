// SPDX-License-Identifier: GPL-2.0
/* A guest's files: planned on the host as a container's are, and handed over on disks. */
#include <string.h>

#include "broker/gateway.h"
#include "changes/baseline.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/harness.h"
#include "session/host.h"
#include "session/layers.h"
#include "session/network.h"
#include "session/plan_session.h"
#include "session/stored.h"
#include "vm/files.h"
#include "vm/parts.h"

int vm_files_check(struct vm *vm, struct pb_error *err)
{
	struct vm_files *files = xnew(struct vm_files);

	files->stage = -1;
	vm->files = files;
	return plan_find_image(vm->session, &files->image, err) ?:
	       host_find_program(MKFS_PROGRAM, &files->mkfs, err) ?: host_check_state(err);
}

static int plan(struct vm *vm, struct pb_error *err)
{
	const char *certificate = vm_jail_certificate(vm);
	struct vm_files *files = vm->files;
	struct layout *layout = &files->layout;
	__autofree char *none = network_resolv_conf(NULL, &(bool){ false }), *hosts = NULL;
	const struct plan_order order = {
		.image = &files->image,
		.stage = files->stage,
		.resolv_conf = certificate ? GATEWAY_RESOLV_CONF : none,
		.certificate = certificate,
	};

	if (plan_session(vm->session, &order, layout, &hosts, err) ||
	    harness_plan(vm->session, layout, err))
		return -err->code;
	for (size_t i = 0; i < layout->count; i++) {
		files->writable[i] = layout->layers[i].kind == LAYER_WRITABLE;
		if (files->writable[i])
			layout->layers[i].kind = LAYER_OVERLAY;
	}
	return 0;
}

/* A share's masks are in its disk.  The guest learns no path of the host, nor what is hidden. */
static json_t *describe_layers(const struct layout *layout)
{
	json_t *layers = layout_to_json(layout);

	for (size_t i = 1; i < layout->count; i++) {
		__autofree char *source = xasprintf(DISKS_INSIDE "/" DISK_DATA "/" DISK_TREE "%s",
						    layout->layers[i].path);

		xjson_set(json_array_get(layers, i), "source", stored_string(source));
		xjson_set(json_array_get(layers, i), "masks", json_array());
	}
	return layers;
}

static void describe(struct vm *vm)
{
	const struct config *config = vm->session->config;
	json_t *shares = must(json_array());

	for (unsigned int i = 0; i < config->nr_shares; i++)
		xjson_append(shares, stored_string(config->shares[i].path));
	xjson_set(vm->setup, "files",
		  json_pack("{so,so,sb,sb}", "layers", describe_layers(&vm->files->layout),
			    "shares", shares, "harness", !!vm->session->harness,
			    "wasi", !!vm->session->wasi));
	xjson_set(vm->session->tools, "disk",
		  evidence_text(vm->files->mkfs, strlen(vm->files->mkfs)));
}

int vm_files_make(struct vm *vm, struct pb_error *err)
{
	struct session *session = vm->session;
	struct vm_files *files = vm->files;
	int ret = plan_take_image(session, &files->image, err);

	if (ret)
		return ret;
	files->stage = layers_enter(session->record.path, err);
	if (files->stage < 0)
		return files->stage;
	ret = plan(vm, err) ?: layout_save(&files->layout, session->record.dir, err) ?:
	      baseline_save(&files->layout, session->config, session->record.dir, err) ?:
	      disks_add_image(vm, err) ?: disks_add_data(vm, err) ?: disks_add_wasi(vm, err) ?:
	      disks_add_changes(vm, err);
	if (!ret)
		describe(vm);
	return ret;
}

void vm_files_release(struct vm *vm)
{
	struct vm_files *files = vm->files;

	if (!files)
		return;
	disks_remove(vm);
	if (files->stage >= 0)
		layers_unmount(files->stage);
	close_fd(&files->stage);
	layout_free(&files->layout);
	image_close(&files->image);
	free(files->mkfs);
	free(files);
	vm->files = NULL;
}
