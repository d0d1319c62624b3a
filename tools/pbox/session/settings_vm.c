// SPDX-License-Identifier: GPL-2.0
/* The settings of Tier 3. */
#include <string.h>

#include "session/alloc.h"
#include "session/settings.h"

int set_vmm(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->vmm, strchr(text, '/') ? host_path(config, text) : xstrdup(text));
}

json_t *get_vmm(const struct config *config)
{
	return text_or_null(config->vmm);
}

int set_emulate(struct config *config, const char *text, struct pb_error *err)
{
	return set_switch(&config->emulate, text, err);
}

json_t *get_emulate(const struct config *config)
{
	return json_boolean(config->emulate);
}

int set_kernel(struct config *config, const char *text, struct pb_error *err)
{
	if (*text == '.' || strchr(text, '/'))
		return pb_fail_usage(err, "'%s' is not a release; see /lib/modules", text);
	return replace(&config->kernel, xstrdup(text));
}

json_t *get_kernel(const struct config *config)
{
	return text_or_null(config->kernel);
}
