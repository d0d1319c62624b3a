// SPDX-License-Identifier: GPL-2.0
/* Keys in PKCS#11 tokens, and their PINs.  pkcs11.c speaks to the token. */
#include <fcntl.h>
#include <openssl/evp.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/key_device.h"
#include "evidence/key_provider.h"
#include "evidence/key_uri.h"
#include "session/alloc.h"
#include "session/text_file.h"

#define PIN_MAX		255

/* Empty if it is not known.  It has room for white space. */
struct pin {
	char text[2 * (PIN_MAX + 1)];
};

struct token_key {
	struct signing_key base;	/* its path is the PIN's file */
	char *uri;
	uint64_t patience;
	struct pin pin;			/* the last that the token took */
	struct pin rejected;
};

struct signing {
	struct token_key *key;
	const void *data;
	size_t len;
	uint8_t *signature;
};

/* Of the process, so that a Supervisor which has left its terminal inherits it. */
static struct pin typed;

static void wipe(struct pin *pin)
{
	explicit_bzero(pin, sizeof(*pin));
}

/* No error names the file, in case the PIN was given in its place. */
static int read_pin(const char *path, struct pin *pin, struct pb_error *err)
{
	int fd __autoclose = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat st;
	ssize_t len;

	if (fd < 0 || fstat(fd, &st))
		return pb_fail_errno(err, "cannot read the file that pin-source names");
	if (!S_ISREG(st.st_mode))
		return pb_fail(err, EINVAL, "pin-source is not a regular file");
	len = text_file_read_value(fd, pin->text, sizeof(pin->text));
	if (len < 1 || len > PIN_MAX || strcspn(pin->text, "\r\n") != (size_t)len)
		return pb_fail(err, EINVAL, "pin-source must hold one line of 1 to %d bytes", PIN_MAX);
	return 0;
}

static int ask_pin(struct pb_error *err)
{
	int terminal __autoclose = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
	sigset_t ending, before;
	int failed;

	/* OpenSSL would turn to standard input, which is the command's. */
	if (terminal < 0)
		return pb_fail(err, ENOKEY, "the token needs a PIN, and there is no terminal; %s",
			       "add ?pin-source=FILE to the URI");
	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGTERM);
	sigprocmask(SIG_UNBLOCK, &ending, &before);
	failed = EVP_read_pw_string(typed.text, PIN_MAX, "PIN of the token: ", 0);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (failed)
		wipe(&typed);
	return *typed.text ? 0 : pb_fail(err, ECANCELED, "no PIN was given");
}

static int visit(const struct token_key *key, const struct pin *pin, struct device_request request,
		 struct device_answer *answer, struct pb_error *err)
{
	request.uri = key->uri;
	request.pin = *pin->text ? pin->text : NULL;
	request.pin_typed = !key->base.path && !*key->pin.text;
	return device_visit(&pkcs11_device, &request, answer, err);
}

/* The terminal is asked only once the token has been found, and has said that it needs a PIN. */
static int first_visit(struct token_key *key, struct device_request request,
		       struct device_answer *answer, struct pb_error *err)
{
	struct pin pin __cleanup(wipe) = typed;
	int ret = key->base.path ? read_pin(key->base.path, &pin, err) : 0;

	ret = ret ?: visit(key, &pin, request, answer, err);
	if (ret == -ENOKEY) {
		ret = ask_pin(err);
		pin = typed;
		ret = ret ?: visit(key, &pin, request, answer, err);
	}
	if (ret)
		wipe(&typed);
	key->pin = pin;
	return ret;
}

/*
 * The PIN may have been changed since the session began, so its file is read again.  A token
 * locks after a few wrong ones, so none is tried twice.
 */
static int try_signing(void *arg, struct pb_error *err)
{
	const struct signing *job = arg;
	struct device_request request = { .task = DEVICE_SIGN, .data = job->data, .len = job->len };
	struct pin pin __cleanup(wipe) = {};
	struct token_key *key = job->key;
	struct device_answer answer;
	int ret;

	if (!key->base.path || read_pin(key->base.path, &pin, err))
		pin = key->pin;
	if (*pin.text && !strcmp(pin.text, key->rejected.text))
		return pb_fail(err, EKEYREJECTED, "the token no longer takes the PIN");
	ret = visit(key, &pin, request, &answer, err);
	if (ret == -EKEYREJECTED)
		key->rejected = pin;
	if (ret)
		return ret;
	key->pin = pin;
	if (!key_verify(key->base.public, job->data, job->len, answer.signature))
		return pb_fail(err, ESTALE, "the token's key is not the one that it had at the start");
	memcpy(job->signature, answer.signature, KEY_SIGNATURE_SIZE);
	return 0;
}

static int token_sign(struct signing_key *base, const void *data, size_t len,
		      uint8_t signature[KEY_SIGNATURE_SIZE], struct pb_error *err)
{
	struct signing job = { (struct token_key *)base, data, len, signature };

	return device_persist(try_signing, &job, job.key->patience, err);
}

static void token_key_close(struct signing_key *base)
{
	struct token_key *key = (struct token_key *)base;

	wipe(&key->pin);
	wipe(&key->rejected);
	free(key->uri);
	free(base->path);
	free(key);
}

static int start_key(struct token_key *key, enum device_task task, struct pb_error *err)
{
	struct device_request request = { .task = task, .data = KEY_TRIAL, .len = strlen(KEY_TRIAL) };
	char *pin_file __autofree = NULL;
	struct device_answer answer;
	int ret;

	ret = pkcs11_uri_parse(key->uri, &pin_file, err) ?: device_patience(&key->patience, err);
	if (ret)
		return ret;
	key->base.path = pin_file ? realpath(pin_file, NULL) : NULL;
	if (pin_file && !key->base.path)
		return pb_fail_errno(err, "cannot read the file that pin-source names");
	ret = first_visit(key, request, &answer, err);
	if (ret)
		return ret;
	if (!key_verify(answer.public, request.data, request.len, answer.signature))
		return pb_fail(err, EINVAL, "the token's public key is not its private key's");
	memcpy(key->base.public, answer.public, KEY_PUBLIC_SIZE);
	memcpy(key->base.device, answer.name, KEY_DEVICE_SIZE);
	return 0;
}

static int token_key(const char *uri, enum device_task task, struct signing_key **out,
		     struct pb_error *err)
{
	struct token_key *key = xnew(struct token_key);
	int ret;

	key->base.kind = KEY_TOKEN;
	key->base.sign = token_sign;
	key->base.close = token_key_close;
	key->uri = xstrdup(uri);
	ret = start_key(key, task, err);
	if (ret)
		token_key_close(&key->base);
	else
		*out = &key->base;
	return ret;
}

int token_key_open(const char *uri, struct signing_key **key, struct pb_error *err)
{
	return token_key(uri, DEVICE_SIGN, key, err);
}

int token_key_create(const char *uri, struct signing_key **key, struct pb_error *err)
{
	return token_key(uri, DEVICE_MAKE, key, err);
}

int token_key_read_public(const char *uri, uint8_t public[KEY_PUBLIC_SIZE], struct pb_error *err)
{
	struct device_request request = { .task = DEVICE_SHOW, .uri = uri };
	char *pin_file __autofree = NULL;
	struct device_answer answer;
	int ret;

	ret = pkcs11_uri_parse(uri, &pin_file, err) ?:
	      device_visit(&pkcs11_device, &request, &answer, err);
	if (!ret)
		memcpy(public, answer.public, KEY_PUBLIC_SIZE);
	return ret;
}
