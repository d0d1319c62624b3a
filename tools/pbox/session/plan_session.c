// SPDX-License-Identifier: GPL-2.0
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/layers.h"
#include "session/plan.h"
#include "session/plan_session.h"
#include "session/state.h"
#include "session/trust.h"

static int take_defaults(struct exec_config *exec, const struct image *image, struct pb_error *err)
{
	exec->user = image->user ? xstrdup(image->user) : NULL;
	exec->cwd = image->workdir ? xstrdup(image->workdir) : NULL;
	for (char **pair = image->env; *pair && exec->nr_env <= CONFIG_ENV_MAX; pair++)
		env_put(&exec->env, &exec->nr_env, *pair);
	if (exec->nr_env > CONFIG_ENV_MAX)
		return pb_fail(err, E2BIG, "the image's ENV has more than %d variables",
			       CONFIG_ENV_MAX);
	return 0;
}

/* A name may move, so the settings that are recorded have the digest. */
int plan_find_image(struct session *session, struct image *image, struct pb_error *err)
{
	struct config *config = session->config;
	int ret;

	if (!config->image)
		return 0;
	ret = image_open(config->image, image, err);
	if (ret)
		return ret;
	free(config->image);
	config->image = xstrdup(image->digest);
	return take_defaults(&session->defaults, image, err);
}

int plan_take_image(struct session *session, const struct image *image, struct pb_error *err)
{
	int ret;

	if (!image->digest)
		return 0;
	ret = image_pin(image, session->record.dir, err);
	if (!ret)
		session_note(session, "image", must(json_copy(image->summary)));
	return ret;
}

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

static int plan_root(struct plan *plan, const struct plan_order *order, struct pb_error *err)
{
	if (!order->image->digest)
		return plan_system(plan, order->resolv_conf, err);

	layout_set_image(plan->layout, order->image);
	plan->image = layer_open_source(plan->layout->layers, order->stage, err);
	if (plan->image < 0)
		return plan->image;
	plan_image(plan, order->image->workdir, order->resolv_conf);
	return 0;
}

int plan_session(struct session *session, const struct plan_order *order, struct layout *layout,
		 char **hosts_path, struct pb_error *err)
{
	struct plan plan = {
		.layout = layout,
		.image = -1,
		.seed = session->config->has_seed ? session->config->seed : NULL,
	};
	char **secrets;
	int ret;

	layout_init(layout);
	ret = list_secrets(session, &secrets, err);
	plan.secrets = secrets;
	ret = ret ?: mounts_read(&plan.mounts, err) ?: plan_root(&plan, order, err);
	if (!ret && order->certificate)
		ret = plan_trust(&plan, order->certificate, &session->defaults, err);
	ret = ret ?: plan_shares(&plan, session->config, err);
	if (!ret && session->config->network)
		*hosts_path = plan_hosts_path(&plan);
	close_fd(&plan.image);
	pb_mounts_free(&plan.mounts);
	strings_free(secrets);
	return ret;
}
