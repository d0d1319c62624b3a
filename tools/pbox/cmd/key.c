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

static int new_key(const char *uri, struct signing_key **key, struct pb_error *err)
{
	char *folder __autofree = NULL;
	char *path __autofree = NULL;

	if (uri)
		return key_create(uri, key, err);
	return state_make(STATE_KEYS, &folder, err) ?:
	       state_path(STATE_KEYS "/" KEY_DEFAULT_NAME, &path, err) ?:
	       key_create(path, key, err);
}

static int default_key(struct signing_key **key, struct pb_error *err)
{
	char *folder __autofree = NULL;

	return state_make(STATE_KEYS, &folder, err) ?: key_open_default(folder, key, err);
}

/* A file may hold the public half alone, and a token shows that without its PIN. */
static int named_key(const char *uri, struct signing_key **key, uint8_t public[KEY_PUBLIC_SIZE],
		     struct pb_error *err)
{
	int ret;

	if (key_may_ask(uri))
		return key_read_public(uri, public, err);
	ret = key_open(uri, key, err);
	return ret && key_uri_kind(uri) == KEY_SOFTWARE ? key_read_public(uri, public, err) : ret;
}

static int print_json(const struct signing_key *key, const char *hex, const char *tpm_hex,
		      struct pb_error *err)
{
	json_t *object;

	if (!key)
		return cmd_put_json(json_pack("{s:s}", "public_key_hex", hex), err);
	object = json_pack("{s:s, s:s, s:s*, s:s*}", "public_key_hex", hex,
			   "kind", key_kind_name(key_kind(key)), "tpm_public_key_hex", tpm_hex,
			   "device", *key_device(key) ? key_device(key) : NULL);
	if (key_path(key) && key_kind(key) != KEY_TOKEN)
		object = evidence_with_string(object, "path", key_path(key));
	return cmd_put_json(object, err);
}

/* @key is NULL when only the public half is at hand. */
static int print_key(const struct cmd_args *args, const struct signing_key *key,
		     const uint8_t public[KEY_PUBLIC_SIZE], struct pb_error *err)
{
	char hex[2 * KEY_PUBLIC_SIZE + 1], tpm_hex[2 * P256_PUBLIC_SIZE + 1];
	bool has_tpm = key && key_kind(key) == KEY_TPM, tpm = has_tpm && cmd_value(args, "tpm");

	if (cmd_value(args, "pem"))
		return tpm ? p256_print_pem(stdout, key_tpm_public(key), err) :
			     key_print_pem(stdout, public, err);
	hex_encode(hex, public, KEY_PUBLIC_SIZE);
	if (has_tpm)
		hex_encode(tpm_hex, key_tpm_public(key), P256_PUBLIC_SIZE);
	if (args->json)
		return print_json(key, hex, has_tpm ? tpm_hex : NULL, err);
	puts(tpm ? tpm_hex : hex);
	return 0;
}

static int run_key(const struct cmd_args *args, struct pb_error *err)
{
	const char *verb = args->operands[0], *uri = args->operands[1];
	struct signing_key *key = NULL;
	uint8_t public[KEY_PUBLIC_SIZE];
	bool making = !strcmp(verb, "new");
	int ret;

	/* It is not repeated, as it may be a URI with a PIN. */
	if (!making && strcmp(verb, "show") != 0)
		return pb_fail_usage(err, "unknown command after 'key'; use 'new' or 'show'");
	if (args->json && cmd_value(args, "pem"))
		return pb_fail_usage(err, "give --json or --pem, not both");
	if (cmd_value(args, "tpm") && key_uri_kind(uri ?: "") != KEY_TPM)
		return pb_fail_usage(err, "--tpm is for a key in a TPM; give tpm:HANDLE");
	if (making)
		ret = new_key(uri, &key, err);
	else
		ret = uri ? named_key(uri, &key, public, err) : default_key(&key, err);

	if (!ret && making && uri && key_path(key))
		hide_key(key, args->json);
	if (!ret)
		ret = print_key(args, key, key ? key_public(key) : public, err);
	key_close(key);
	return ret;
}

static const struct cmd_option options[] = {
	{ "pem", NULL, "print the public key as PEM, not as hex" },
	{ "tpm", NULL, "print the TPM's P-256 key, not the Ed25519 key beside it" },
	{}
};

const struct command cmd_key = {
	.name = "key",
	.synopsis = "new|show [FILE|URI] [--pem] [--tpm]",
	.summary = "Make a signing key, or show its public half",
	.details = "'new' makes a key in a file of mode 0600, a token or a TPM, and overwrites none.\n"
		   "Both print the public key, which 'pbox verify --key' takes.  With no name they\n"
		   "mean the default key in the state folder, which is made on first use.  A URI is\n"
		   "'pkcs11:token=LABEL;object=LABEL[?pin-source=FILE]', or such as tpm:0x81000100.\n",
	.example = "pbox key new lab.pem > lab.pub",
	.options = options,
	.min_operands = 1,
	.max_operands = 2,
	.run = run_key,
};
