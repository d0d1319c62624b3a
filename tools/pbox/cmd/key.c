// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cmd/cmd.h"
#include "evidence/digest.h"
#include "evidence/evidence.h"
#include "session/state.h"

/* The key is made by now, so this cannot fail the command.  Only root's sessions have sandboxes. */
static void hide_key(const struct signing_key *key, bool json)
{
	struct pb_error err;

	if (!state_hide(key_path(key), &err) || geteuid())
		return;
	pb_context(&err, "the key is made, but not yet hidden from sandboxes");
	pb_error_print("pbox", &err, json);
}

static int new_key(const char *file, struct signing_key **key, struct pb_error *err)
{
	char *folder __autofree = NULL;
	char *path __autofree = NULL;

	if (file)
		return key_create(file, key, err);
	return state_make(STATE_KEYS, &folder, err) ?:
	       state_path(STATE_KEYS "/" KEY_DEFAULT_NAME, &path, err) ?:
	       key_create(path, key, err);
}

static int default_key(struct signing_key **key, struct pb_error *err)
{
	char *folder __autofree = NULL;

	return state_make(STATE_KEYS, &folder, err) ?: key_open_default(folder, key, err);
}

/* @key is NULL when only the public half is at hand. */
static int print_key(const struct cmd_args *args, const struct signing_key *key,
		     const uint8_t public[KEY_PUBLIC_SIZE], struct pb_error *err)
{
	char hex[2 * KEY_PUBLIC_SIZE + 1];
	json_t *object;

	if (cmd_value(args, "pem"))
		return key_print_pem(stdout, public, err);
	hex_encode(hex, public, KEY_PUBLIC_SIZE);
	if (!args->json) {
		puts(hex);
		return 0;
	}
	object = json_pack("{s:s, s:s*}", "public_key_hex", hex,
			   "kind", key ? key_kind_name(key_kind(key)) : NULL);
	if (key && key_path(key))
		object = evidence_with_string(object, "path", key_path(key));
	return cmd_put_json(object, err);
}

static int run_key(const struct cmd_args *args, struct pb_error *err)
{
	const char *verb = args->operands[0], *file = args->operands[1];
	struct signing_key *key = NULL;
	uint8_t public[KEY_PUBLIC_SIZE];
	int ret;

	if (args->json && cmd_value(args, "pem"))
		return pb_fail_usage(err, "give --json or --pem, not both");
	if (!strcmp(verb, "new"))
		ret = new_key(file, &key, err);
	else if (strcmp(verb, "show") != 0)
		ret = pb_fail_usage(err, "unknown command 'key %s'; use 'new' or 'show'", verb);
	else if (!file)
		ret = default_key(&key, err);
	else if (key_open(file, &key, err))
		ret = key_read_public(file, public, err);
	else
		ret = 0;

	if (!ret && file && !strcmp(verb, "new"))
		hide_key(key, args->json);
	if (!ret)
		ret = print_key(args, key, key ? key_public(key) : public, err);
	key_close(key);
	return ret;
}

static const struct cmd_option options[] = {
	{ "pem", NULL, "print the public key as PEM, not as hex" },
	{}
};

const struct command cmd_key = {
	.name = "key",
	.synopsis = "new|show [FILE] [--pem]",
	.summary = "Make a signing key, or show its public half",
	.details = "'new' writes an Ed25519 key with mode 0600, and never overwrites a file.\n"
		   "Both print the public key, which 'pbox verify --key' takes.  Without FILE they\n"
		   "mean the default key in the state folder, which is made on first use.\n",
	.example = "pbox key new lab.pem > lab.pub",
	.options = options,
	.min_operands = 1,
	.max_operands = 2,
	.run = run_key,
};
