// SPDX-License-Identifier: GPL-2.0
/* Reading each --secret, which only the proxy keeps, and making what stands for it. */
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "broker/exchange.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/text_file.h"

#define VALUE_MIN	8

struct value {
	size_t len;
	/* With room for a line's end, and a NUL. */
	char text[SECRET_SIZE_MAX + 3];
};

static void wipe(struct value *value)
{
	explicit_bzero(value, sizeof(*value));
}

/* No error names the file, in case the value was given in its place. */
static int read_value(const struct secret *secret, struct value *value, struct pb_error *err)
{
	__autoclose int fd = open(secret->file, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	ssize_t got = fd < 0 ? -1 : text_file_read_value(fd, value->text, sizeof(value->text));

	if (got < 0 && errno != EFBIG)
		return pb_fail_errno(err, "--secret %s: cannot read its file", secret->name);
	value->len = MAX(got, 0);
	for (size_t i = 0; got >= 0 && i < value->len; i++)
		got = value->text[i] < ' ' || value->text[i] > '~' ? -1 : 0;
	if (got < 0 || value->len < VALUE_MIN || value->len > SECRET_SIZE_MAX)
		return pb_fail(err, EINVAL, "--secret %s: its file must be one line of %d to %d %s",
			       secret->name, VALUE_MIN, SECRET_SIZE_MAX,
			       "printable ASCII characters");
	return 0;
}

/* As long as the value, so that putting it back in an answer changes no length. */
static int make_placeholder(struct secret *secret, size_t len, struct pb_error *err)
{
	static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
	uint8_t noise[SECRET_SIZE_MAX];

	if (getrandom(noise, len, 0) != (ssize_t)len)
		return pb_fail_errno(err, "--secret %s: cannot make a placeholder", secret->name);
	secret->placeholder = must(calloc(1, len + 1));
	for (size_t i = 0; i < len; i++)
		secret->placeholder[i] = letters[noise[i] % (sizeof(letters) - 1)];
	return 0;
}

static int hand_over(struct broker *broker, struct secret *secret, struct pb_error *err)
{
	struct session *session = broker->session;
	__cleanup(wipe) struct value value = {};
	__autofree char *variable = NULL;
	char dest[PB_DEST_SIZE];
	json_t *fields;

	if (!session->config->answers &&
	    (read_value(secret, &value, err) || make_placeholder(secret, value.len, err)))
		return -err->code;
	fields = json_pack("{ss,ss,ss}", "name", secret->name, "placeholder", secret->placeholder,
			   "dest", pb_format_dest(&secret->dest, dest));
	if (!fields)
		return pb_fail(err, EINVAL, "the record has no placeholder for %s", secret->name);
	session_note(session, "secret", json_copy(fields));
	process_send(&broker->process, &(struct message) {
		.type = MESSAGE_SECRET, .json = fields, .data = value.text, .len = value.len,
	});
	variable = xasprintf("%s=%s", secret->name, secret->placeholder);
	env_put(&session->defaults.env, &session->defaults.nr_env, variable);
	return 0;
}

int secrets_hand_over(struct broker *broker, struct pb_error *err)
{
	struct config *config = broker->session->config;
	int ret = 0;

	for (unsigned int i = 0; !ret && i < config->nr_secrets; i++)
		ret = hand_over(broker, &config->secrets[i], err);
	return ret;
}
