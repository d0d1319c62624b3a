// SPDX-License-Identifier: GPL-2.0
#include "evidence/key.h"
#include "session/alloc.h"
#include "session/settings.h"

int set_key(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->key, key_is_file(text) ? host_path(config, text) : xstrdup(text));
}

json_t *get_key(const struct config *config)
{
	return text_or_null(config->key);
}
