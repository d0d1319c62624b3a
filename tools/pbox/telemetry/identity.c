// SPDX-License-Identifier: GPL-2.0
#include "session/alloc.h"
#include "session/fs.h"
#include "session/harness.h"
#include "session/session.h"
#include "telemetry/fingerprint.h"
#include "telemetry/identity.h"
#include "telemetry/notes.h"

/* A hash that was not taken is empty. */
struct identity {
	struct fingerprint weights, config, supervisor;
	char claim[SHA256_HEX_SIZE];
	char *sut_id, *harness_id;
};

static int take(struct session *session, const char *option, const char *path,
		struct fingerprint *print, struct pb_error *err)
{
	if (path && fingerprint_take(path, session->loop, print, err))
		return pb_context(err, "--%s", option);
	return 0;
}

static int take_claim(struct session *session, const char *path, struct pb_error *err)
{
	__autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t len = 0;
	__autofree char *claim = fd < 0 ? NULL : read_all(fd, IDENTITY_CLAIM_MAX, &len);

	if (!claim)
		return pb_fail(err, errno, "--claim: cannot read %s: %m; give a file of up to %d MiB",
			       path, IDENTITY_CLAIM_MAX >> 20);
	if (!len)
		return pb_fail(err, ENODATA, "--claim: %s is empty", path);
	return evidence_put_blob(session->evidence, claim, len, session->identity->claim, err);
}

int identity_open(struct session *session, struct pb_error *err)
{
	const struct declared *declared = &session->config->declared;
	struct identity *identity = xnew(struct identity);

	session->identity = identity;
	return (declared->claim ? take_claim(session, declared->claim, err) : 0) ?:
	       take(session, "sut-config", declared->sut_config, &identity->config, err) ?:
	       take(session, "weights", declared->weights, &identity->weights, err) ?:
	       take(session, "level", session->config->level ? "/proc/self/exe" : NULL,
		    &identity->supervisor, err);
}

static json_t *given(const char *text, const char *option)
{
	return text && *text ? json_string(text) : evidence_unavailable("no --%s was given", option);
}

/* Adds @mark and @text to *@id, if there is a text. */
static void add_to_id(char **id, const char *mark, const char *text)
{
	__autofree char *before = NULL;

	if (!text || !*text)
		return;
	before = *id;
	*id = xasprintf("%s%s%s", before ?: "", mark, text);
}

static json_t *describe_sut(const struct declared *declared, struct identity *identity, bool changed)
{
	add_to_id(&identity->sut_id, "", declared->sut);
	add_to_id(&identity->sut_id, "@", declared->sut_version);
	add_to_id(&identity->sut_id, "+weights:sha256:", identity->weights.sha256);
	add_to_id(&identity->sut_id, "+config:sha256:", identity->config.sha256);
	return json_pack("{so,so,so,so,sb}", "id", given(declared->sut, "sut"),
			 "version", given(declared->sut_version, "sut-version"),
			 "weights_sha256", given(identity->weights.sha256, "weights"),
			 "config_sha256", given(identity->config.sha256, "sut-config"),
			 "changed", changed);
}

static json_t *describe_harness(const struct session *session)
{
	const char *id = session->config->declared.harness_id, *from = notes_source(session);

	add_to_id(&session->identity->harness_id, "", id);
	add_to_id(&session->identity->harness_id, EVIDENCE_ID_MARK, harness_sha256(session));
	return json_pack("{so,so,so}", "id", given(id, "harness-id"),
			 "config_sha256", given(harness_sha256(session), "harness"),
			 "from", from ? json_string(from) :
					evidence_unavailable("no Harness ran or reported"));
}

int identity_write(struct session *session, struct evidence_session *summary,
		   struct pb_error *err)
{
	const struct declared *declared = &session->config->declared;
	struct identity *identity = session->identity;
	bool changed = !fingerprint_holds(&identity->weights) ||
		       !fingerprint_holds(&identity->config);
	json_t *doc = json_pack("{si,so,so,s{ss,so}}", "format", IDENTITY_FORMAT,
				"sut", describe_sut(declared, identity, changed),
				"harness", describe_harness(session),
				"supervisor", "id", "pbox " PBOX_VERSION,
				"sha256", given(identity->supervisor.sha256, "level"));

	summary->sut_id = identity->sut_id;
	summary->harness_id = identity->harness_id;
	summary->claim_sha256 = *identity->claim ? identity->claim : NULL;
	summary->logical &= !changed;
	return evidence_write(session->evidence, IDENTITY_FILE, doc, err);
}

void identity_close(struct session *session)
{
	if (!session->identity)
		return;
	free(session->identity->weights.path);
	free(session->identity->config.path);
	free(session->identity->supervisor.path);
	free(session->identity->sut_id);
	free(session->identity->harness_id);
	free(session->identity);
	session->identity = NULL;
}
