// SPDX-License-Identifier: GPL-2.0
#include "evidence/key.h"
#include "evidence/key_uri.h"
#include "session/alloc.h"
#include "session/settings.h"

int set_key(struct config *config, const char *text, struct pb_error *err)
{
	enum key_kind kind = key_uri_kind(text);

	if (key_check_uri(text, err))
		return -err->code;
	if (kind == KEY_TOKEN)
		return replace(&config->key, pkcs11_uri_from(text, config->file_folder ?: ""));
	return replace(&config->key, kind == KEY_TPM ? xstrdup(text) : host_path(config, text));
}

json_t *get_key(const struct config *config)
{
	return text_or_null(config->key);
}
