// SPDX-License-Identifier: GPL-2.0
/* The default software key, with a TPM's key beside it.  tpm.c speaks to the TPM. */
#include <string.h>

#include "evidence/key_device.h"
#include "evidence/key_provider.h"
#include "evidence/key_uri.h"
#include "session/alloc.h"
#include "session/state.h"

struct tpm_key {
	struct signing_key base;
	struct signing_key *software;
	uint32_t handle;
	uint64_t patience;
};

struct signing {
	const struct tpm_key *key;
	const void *data;
	size_t len;
	struct p256_signature *signature;
};

static int take_signature(const struct signing *job, const struct device_answer *answer,
			  struct pb_error *err)
{
	if (!p256_encode(answer->signature, answer->signature + P256_NUMBER_SIZE, job->signature) ||
	    !p256_verify(job->key->base.tpm_public, job->data, job->len, job->signature))
		return pb_fail(err, EIO, "the TPM's signature is wrong");
	return 0;
}

static int try_signing(void *arg, struct pb_error *err)
{
	const struct signing *job = arg;
	struct device_request request = {
		.task = DEVICE_SIGN, .data = job->data, .len = job->len,
		.handle = job->key->handle, .expected = job->key->base.tpm_public,
	};
	struct device_answer answer;

	return device_visit(&tpm_device, &request, &answer, err) ?: take_signature(job, &answer, err);
}

static int sign_in_tpm(struct signing_key *base, const void *data, size_t len,
		       struct p256_signature *signature, struct pb_error *err)
{
	struct signing job = { (struct tpm_key *)base, data, len, signature };

	return device_persist(try_signing, &job, job.key->patience, err);
}

static int sign_in_software(struct signing_key *base, const void *data, size_t len,
			    uint8_t signature[KEY_SIGNATURE_SIZE], struct pb_error *err)
{
	return key_sign(((struct tpm_key *)base)->software, data, len, signature, err);
}

static void tpm_key_close(struct signing_key *base)
{
	struct tpm_key *key = (struct tpm_key *)base;

	key_close(key->software);
	free(key);
}

static int start_key(struct tpm_key *key, const char *uri, enum device_task task,
		     struct pb_error *err)
{
	struct device_request request = { .task = task, .data = KEY_TRIAL, .len = strlen(KEY_TRIAL) };
	struct signing trial = { key, request.data, request.len, &(struct p256_signature){} };
	char *folder __autofree = NULL;
	struct device_answer answer;
	int ret;

	ret = tpm_uri_parse(uri, &request.handle, err) ?: device_patience(&key->patience, err) ?:
	      state_make(STATE_KEYS, &folder, err) ?: key_open_default(folder, &key->software, err) ?:
	      device_visit(&tpm_device, &request, &answer, err);
	if (ret)
		return ret;
	key->handle = request.handle;
	key->base.path = key->software->path;
	memcpy(key->base.public, key->software->public, KEY_PUBLIC_SIZE);
	memcpy(key->base.tpm_public, answer.public, P256_PUBLIC_SIZE);
	memcpy(key->base.device, answer.name, KEY_DEVICE_SIZE);
	return take_signature(&trial, &answer, err);
}

static int tpm_key(const char *uri, enum device_task task, struct signing_key **out,
		   struct pb_error *err)
{
	struct tpm_key *key = xnew(struct tpm_key);
	int ret;

	key->base.kind = KEY_TPM;
	key->base.sign = sign_in_software;
	key->base.tpm_sign = sign_in_tpm;
	key->base.close = tpm_key_close;
	ret = start_key(key, uri, task, err);
	if (ret)
		tpm_key_close(&key->base);
	else
		*out = &key->base;
	return ret;
}

int tpm_key_open(const char *uri, struct signing_key **key, struct pb_error *err)
{
	return tpm_key(uri, DEVICE_SIGN, key, err);
}

int tpm_key_create(const char *uri, struct signing_key **key, struct pb_error *err)
{
	return tpm_key(uri, DEVICE_MAKE, key, err);
}

/* Its software key alone would pass for a check of the TPM's. */
int tpm_key_read_public(const char *uri, uint8_t public[KEY_PUBLIC_SIZE], struct pb_error *err)
{
	return pb_fail_usage(err, "a TPM signs beside an Ed25519 key; %s",
			     "give that, which 'pbox key show' prints");
}
