// SPDX-License-Identifier: GPL-2.0
/* Choosing a container's files, and whose they are. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/caps.h"
#include "session/container.h"
#include "session/fs.h"
#include "session/gpus.h"
#include "session/harness.h"
#include "session/layers.h"
#include "session/oci.h"
#include "session/plan.h"
#include "session/state.h"
#include "session/trust.h"

#define RESOLV_CONF_MAX	(64 << 10)

static void add_secret(char ***secrets, const char *path)
{
	size_t count = 0;

	if (!path || path_below(path, (*secrets)[0]))
		return;
	while ((*secrets)[count])
		count++;
	*secrets = xgrow(*secrets, count + 1, sizeof(**secrets));
	(*secrets)[count] = xstrdup(path);
}

/* A file stays hidden from later sessions, a replay among them.  A pipe or terminal does not. */
static int hide_value(char ***secrets, const struct secret *secret, struct pb_error *err)
{
	__autofree char *path = realpath(secret->file, NULL);
	struct stat st;

	add_secret(secrets, path);
	return path && !stat(path, &st) && S_ISREG(st.st_mode) ? state_hide(path, err) : 0;
}

static int list_secrets(const struct session *session, char ***secrets, struct pb_error *err)
{
	const struct config *config = session->config;
	int ret = state_secrets(secrets, err);

	if (ret)
		return ret;
	add_secret(secrets, session->record.evidence);
	add_secret(secrets, key_path(session->key));
	for (unsigned int i = 0; !ret && !config->answers && i < config->nr_secrets; i++)
		ret = hide_value(secrets, &config->secrets[i], err);
	return ret;
}

static int plan_root(struct container *box, struct plan *plan, struct pb_error *err)
{
	__autofree char *host = NULL, *resolv_conf = NULL;

	if (box->slirp_program)
		host = read_file(AT_FDCWD, "/etc/resolv.conf", RESOLV_CONF_MAX);
	resolv_conf = box->broker.session ? xstrdup(GATEWAY_RESOLV_CONF) :
					    network_resolv_conf(host, &box->relay_dns);
	if (!box->image.digest)
		return plan_system(plan, resolv_conf, err);

	layout_set_image(plan->layout, &box->image);
	plan->image = layer_open_source(plan->layout->layers, box->stage, err);
	if (plan->image < 0)
		return plan->image;
	plan_image(plan, box->image.workdir, resolv_conf);
	return 0;
}

static int plan_ca(struct container *box, struct plan *plan, struct pb_error *err)
{
	const char *certificate = box->broker.certificate;

	return certificate ? plan_trust(plan, certificate, &box->session->defaults, err) : 0;
}

int container_plan_files(struct container *box, struct pb_error *err)
{
	const struct session *session = box->session;
	struct plan plan = {
		.layout = &box->layout,
		.image = -1,
		.seed = session->config->has_seed ? session->config->seed : NULL,
	};
	char **secrets;
	int ret;

	layout_init(&box->layout);
	ret = list_secrets(session, &secrets, err);
	plan.secrets = secrets;
	ret = ret ?: mounts_read(&plan.mounts, err) ?: plan_root(box, &plan, err) ?:
	      plan_ca(box, &plan, err) ?: plan_shares(&plan, session->config, err) ?:
	      gpus_plan(box->session, &box->layout, err) ?:
	      harness_plan(box->session, &box->layout, err);
	if (!ret && session->config->network)
		box->hosts_path = plan_hosts_path(&plan);
	/* gVisor would make this mount point in the overlay, where it is a change. */
	if (!ret && box->runtime.kind == RUNTIME_RUNSC)
		layout_mask(&box->layout, MASK_FILE, OCI_INIT_PATH, 0644, "");
	close_fd(&plan.image);
	pb_mounts_free(&plan.mounts);
	strings_free(secrets);
	return ret;
}

/* A share whose owner does not exist inside could not be changed there. */
static int check_source(const struct layer *layer, const struct ids *ids, struct pb_error *err)
{
	struct stat st;

	if (!stat(layer->source, &st) && (st.st_uid >= IDS_COUNT || st.st_gid >= IDS_COUNT))
		return pb_fail(err, EOPNOTSUPP, "%s has an owner or group above %u", layer->source,
			       IDS_COUNT - 1);
	return layers_check_ids(layer->source, ids, err);
}

/* Nothing in an image can make this fail, so none can win the host's root by it. */
static int check_sources(const struct container *box, struct pb_error *err)
{
	const struct session *session = box->session;
	int ret = layers_check_ids(box->image.layers[0], &box->ids, err);

	if (!ret && !session->config->disk)
		ret = layers_check_ids(session->record.path, &box->ids, err);
	for (size_t i = 1; !ret && i < box->layout.count; i++)
		ret = check_source(&box->layout.layers[i], &box->ids, err);
	return ret;
}

int container_choose_ids(struct container *box, struct pb_error *err)
{
	struct session *session = box->session;
	const char *cap = caps_uncontained(session->config->caps);
	int ret;

	/* gVisor has users of its own. */
	if (session->config->tier < 2 || box->runtime.kind == RUNTIME_RUNSC)
		return 0;
	ret = ids_claim(&box->ids, err) ?: check_sources(box, err);
	if (ret != -EOPNOTSUPP)
		return ret;
	if (cap)
		return pb_context(err, "%s would be the host's (give --tier 1 to allow that)", cap);
	if (session->config->answers)
		return pb_context(err, "root inside would be the host's (give --tier 1 to allow that)");

	ids_release(&box->ids);
	box->unmapped = xstrdup(err->text);
	session_say(session, "root inside is the host's root: %s", box->unmapped);
	return 0;
}
