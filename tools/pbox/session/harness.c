// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <linux/fs.h>

#include "audit/audit.h"
#include "evidence/jcs.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/harness.h"
#include "session/harness_watch.h"
#include "session/ids.h"
#include "session/layout.h"
#include "session/session.h"
#include "session/state.h"

#define LOOK_INTERVAL	NSEC_PER_SEC
/* In the Supervisor's own mounts, for a runtime that may no longer enter the state folder. */
#define COPY_FOLDER	RUN_FOLDER "/agent"

/**
 * struct harness - session->harness
 * @watch: the host's folder, with the one copy that was made of it
 * @sha256: of that copy
 * @timer: for the next look
 * @changed: a change has been recorded
 * @copies: how many are mounted at COPY_FOLDER
 */
struct harness {
	struct watch watch;
	char sha256[SHA256_HEX_SIZE];
	struct event *timer;
	bool changed;
	unsigned int copies;
};

/* By its inode, since links and bind mounts give it other names. */
static int check_secret(const struct tree *tree, const char *secret, struct pb_error *err)
{
	struct stat st;

	if (!secret || stat(secret, &st))
		return 0;
	for (size_t i = 0; i < tree->count; i++) {
		const struct stat *stamp = &tree->entries[i].stamp;

		if (stamp->st_dev == st.st_dev && stamp->st_ino == st.st_ino)
			return pb_fail(err, EACCES, "it holds %s, which no sandbox may see; %s",
				       secret, "move that elsewhere");
	}
	return 0;
}

/* A replay's folder is pbox's own, and lies in the state folder. */
static int check_secrets(const struct session *session, struct pb_error *err)
{
	const struct tree *tree = &session->harness->watch.tree;
	const struct config *config = session->config;
	__autofree char *folder = realpath(config->harness, NULL);
	char **secrets;
	int ret = state_secrets(&secrets, err);

	for (size_t i = 0; !ret && secrets[i]; i++) {
		if (folder && !config->answers && path_below(folder, secrets[i]))
			ret = pb_fail(err, EACCES, "no sandbox may see what is in %s", secrets[i]);
		ret = ret ?: check_secret(tree, secrets[i], err);
	}
	for (unsigned int i = 0; !ret && i < config->nr_secrets; i++)
		ret = check_secret(tree, config->secrets[i].file, err);
	strings_free(secrets);
	return ret ?: check_secret(tree, key_path(session->key), err);
}

static int refuse(const struct audit *audit, struct pb_error *err)
{
	size_t count = json_array_size(audit->findings), len;
	__autofree char *first = finding_to_text(json_array_get(audit->findings, 0), &len);

	return pb_fail(err, EPERM, "it fails the audit with %zu finding%s; see 'pbox audit': %s",
		       count, count == 1 ? "" : "s", first);
}

static int store(struct session *session, const struct policy *policy, const struct audit *audit,
		 struct pb_error *err)
{
	struct harness *harness = session->harness;
	const struct tree *tree = &harness->watch.tree;
	__cleanup(jcs_text_release) struct jcs_text list = {}, result = {};
	__autojson json_t *exceptions = must(json_pack("{si,sO,sO,sO}", "format", TREE_FORMAT,
						       "findings", audit->findings,
						       "allowed", audit->allowed,
						       "skipped", audit->skipped));
	char hash[SHA256_HEX_SIZE], usual[SHA256_HEX_SIZE], outcome[SHA256_HEX_SIZE];
	struct evidence *evidence = session->evidence;
	int ret = tree_describe(tree, &list, err) ?: jcs_encode(exceptions, &result, err);

	for (size_t i = 0; !ret && i < tree->count; i++) {
		const struct tree_entry *entry = &tree->entries[i];

		if (entry->data)
			ret = evidence_put_blob(evidence, entry->data, entry->len, hash, err);
	}
	return ret ?: evidence_put_blob(evidence, list.data, list.len, harness->sha256, err) ?:
	       evidence_put_blob(evidence, policy->text, policy->len, hash, err) ?:
	       evidence_put_blob(evidence, policy_default, strlen(policy_default), usual, err) ?:
	       evidence_put_blob(evidence, result.data, result.len, outcome, err) ?:
	       session_record(session, "harness",
			      json_pack("{ss,sI,sI,ss,ss,s{sb,sI,sI,ss},sb}",
					"sha256", harness->sha256, "files", (json_int_t)tree->files,
					"bytes", (json_int_t)tree->bytes, "policy_sha256", hash,
					"default_policy_sha256", usual,
					"audit", "passed", !json_array_size(audit->findings),
					"allowed", (json_int_t)json_array_size(audit->allowed),
					"skipped", (json_int_t)json_array_size(audit->skipped),
					"result_sha256", outcome,
					"read_only", session->config->tier > 0), err);
}

/* One change disqualifies the session, so only the first is looked for. */
static void look(struct session *session, bool contents)
{
	struct harness *harness = session->harness;
	__autofree char *below = NULL, *path = NULL;
	const char *how = harness->changed ? NULL : watch_check(&harness->watch, contents, &below);

	if (!how)
		return;
	harness->changed = true;
	session->tampering = true;
	path = path_join(harness->watch.path, below);
	session_note(session, "tampering",
		     evidence_with_string(json_pack("{ss,ss,ss}", "kind", "harness", "on", "host",
						    "change", how), "path", path));
	session_say(session, "tampering (harness): %s was %s; it disqualifies the session", path,
		    how);
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct session *session = arg;

	look(session, false);
	if (!session->harness->changed)
		timer_start(session->harness->timer, LOOK_INTERVAL);
}

int harness_open(struct session *session, struct pb_error *err)
{
	const struct config *config = session->config;
	__cleanup(policy_free) struct policy policy = {};
	__cleanup(audit_free) struct audit audit = {};
	struct harness *harness;

	if (!config->harness)
		return config->policy ? pb_fail_usage(err, "--policy needs --harness") : 0;
	if (policy_read(&policy, config->policy, err))
		return pb_context(err, "--policy");
	harness = xnew(struct harness);
	session->harness = harness;
	if (watch_start(&harness->watch, config->harness, err) || check_secrets(session, err))
		return pb_context(err, "--harness %s", config->harness);
	audit_tree(&audit, &harness->watch.tree, &policy);
	if (json_array_size(audit.findings) ? refuse(&audit, err) :
					      store(session, &policy, &audit, err))
		return pb_context(err, "--harness %s", config->harness);

	/* With no read-only copy, Python would change the folder by importing from it. */
	if (!config->tier)
		env_put(&session->defaults.env, &session->defaults.nr_env,
			"PYTHONDONTWRITEBYTECODE=1");
	harness->timer = must(evtimer_new(session->loop->base, on_timer, session));
	timer_start(harness->timer, LOOK_INTERVAL);
	return 0;
}

const char *harness_sha256(const struct session *session)
{
	return session->harness ? session->harness->sha256 : NULL;
}

int harness_plan(struct session *session, struct layout *layout, struct pb_error *err)
{
	const struct config *config = session->config;

	if (!session->harness)
		return 0;
	for (unsigned int i = 0; i < config->nr_shares; i++) {
		const char *path = config->shares[i].path;

		if (path_below(path, HARNESS_PATH) ||
		    (config->shares[i].writable && path_below(HARNESS_PATH, path)))
			return pb_fail_usage(err, "--harness is shown at %s; put the share %s %s",
					     HARNESS_PATH, path, "elsewhere");
	}
	layout_mask(layout, MASK_FOLDER, HARNESS_PATH, 0755, NULL);
	return 0;
}

static uid_t root_of(const json_t *spec)
{
	const json_t *ranges = json_object_get(json_object_get(spec, "linux"), "uidMappings");

	return json_integer_value(json_object_get(json_array_get(ranges, 0), "hostID"));
}

/*
 * A whole file system shows no path of the host's in mountinfo.  Read-only, and with an immutable
 * root, it is what the module guards as sealed.
 */
static int mount_copy(struct harness *harness, uid_t owner)
{
	const unsigned long flags = MS_NOSUID | MS_NODEV;
	int attributes = FS_IMMUTABLE_FL;
	__autoclose int top = -1;

	if ((mkdir(RUN_FOLDER, 0711) && errno != EEXIST) ||
	    (mkdir(COPY_FOLDER, 0755) && errno != EEXIST) ||
	    mount("tmpfs", COPY_FOLDER, "tmpfs", flags, "mode=755"))
		return -1;
	harness->copies++;
	top = open(COPY_FOLDER, FOLDER_FLAGS);
	if (top < 0 || tree_write(&harness->watch.tree, top, owner) ||
	    ioctl(top, FS_IOC_SETFLAGS, &attributes))
		return -1;
	return mount(NULL, COPY_FOLDER, NULL, MS_REMOUNT | MS_RDONLY | flags, NULL);
}

int harness_hand_in(struct session *session, json_t *spec, struct pb_error *err)
{
	if (!session->harness)
		return 0;
	if (mount_copy(session->harness, root_of(spec)))
		return pb_fail_errno(err, "cannot make the read-only copy of --harness");
	xjson_append(json_object_get(spec, "mounts"),
		     json_pack("{ss,ss,ss,s[ssss]}", "destination", HARNESS_PATH, "type", "bind",
			       "source", COPY_FOLDER, "options", "bind", "nosuid", "nodev", "ro"));
	return 0;
}

int harness_write(const struct session *session, int dir, struct pb_error *err)
{
	if (tree_write(&session->harness->watch.tree, dir, 0))
		return pb_fail_errno(err, "cannot copy --harness");
	return 0;
}

int harness_adopt(struct session *session, const char *path, struct pb_error *err)
{
	session->harness = xnew(struct harness);
	if (tree_read(&session->harness->watch.tree, path, err))
		return pb_context(err, "--harness");
	return 0;
}

void harness_finish(struct session *session)
{
	if (!session->harness || session->inside)
		return;
	event_del(session->harness->timer);
	look(session, true);
	/* The tier has set this from the module's count alone. */
	session->tampering |= session->harness->changed;
}

void harness_close(struct session *session)
{
	struct harness *harness = session->harness;

	if (!harness)
		return;
	while (harness->copies--)
		umount2(COPY_FOLDER, MNT_DETACH);
	event_drop(&harness->timer);
	watch_free(&harness->watch);
	free(harness);
	session->harness = NULL;
}
