// SPDX-License-Identifier: GPL-2.0
#include <openssl/pem.h>
#include <string.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/loop.h"
#include "session/plan_view.h"
#include "session/trust.h"

/* OpenSSL numbers the certificates whose subjects have one hash. */
#define SAME_HASH_MAX	16

/* A file is made only where its folder @given exists, so that a system keeps its own looks. */
struct location {
	const char *path;
	const char *given;
};

/* Those with a @given are made if the system has none of them. */
static const struct location bundles[] = {
	{ "/etc/ssl/certs/ca-certificates.crt", "/" },
	{ "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki" },
	{ "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", NULL },
	{ "/etc/pki/ca-trust/extracted/openssl/ca-bundle.trust.crt", NULL },
	{ "/etc/pki/tls/cert.pem", "/etc/pki" },
	{ "/etc/ssl/ca-bundle.pem", NULL },
	{ "/etc/ssl/cert.pem", "/" },
	{ "/usr/lib/ssl/cert.pem", "/usr/lib/ssl" },
};

/* The folders from which a system's tools make its bundles afresh. */
static const struct location anchors[] = {
	{ "/usr/local/share/ca-certificates", "/" },
	{ "/etc/pki/ca-trust/source/anchors", "/etc/pki/ca-trust" },
	{ "/etc/pki/trust/anchors", "/etc/pki/trust" },
	{ "/etc/ca-certificates/trust-source/anchors", "/etc/ca-certificates/trust-source" },
};

static const char *const system_keystores[] = {
	"etc/ssl/certs/java/cacerts", "etc/pki/java/cacerts",
};

/* Where a JDK or a Python is installed, with stores of its own. */
static const char *const prefixes[] = {
	"usr", "usr/local", "usr/lib/jvm/*", "usr/local/*jdk*", "opt/*", "opt/java/*",
	"opt/*/envs/*",
};

static const char *const prefix_keystores[] = {
	"lib/security/*cacerts", "jre/lib/security/*cacerts", "lib/jvm/lib/security/*cacerts",
};

/* pip reads both. */
static const char *const pip_files[] = { "/etc/xdg/pip/pip.conf", "/etc/pip.conf" };

/* Each names a file of roots.  The first is read besides the usual ones, the rest instead. */
static const struct {
	const char *name;
	bool wanted;		/* even if the image does not set it */
} variables[] = {
	{ "NODE_EXTRA_CA_CERTS", true }, { "SSL_CERT_FILE", true }, { "REQUESTS_CA_BUNDLE", true },
	{ "CURL_CA_BUNDLE", false }, { "GIT_SSL_CAINFO", false }, { "PIP_CERT", false },
	{ "AWS_CA_BUNDLE", false },
};

/**
 * struct trust - the work on one plan
 * @view: of its files
 * @pem: the CA's certificate and nothing else
 * @hash: of its subject, as OpenSSL's folders name it
 * @stores: how many files have been added to
 * @anchor: a file inside that has the CA alone, or NULL
 * @bundle: one that has the system's roots too, or NULL
 */
struct trust {
	struct view view;
	char *pem;
	unsigned long hash;
	unsigned int stores;
	char *anchor;
	const char *bundle;
};

static void trust_free(struct trust *trust)
{
	free(trust->pem);
	free(trust->anchor);
}

static int read_certificate(struct trust *trust, const char *text, struct pb_error *err)
{
	BIO *in = must(BIO_new_mem_buf(text, -1));
	X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, "");
	size_t len;
	FILE *out;

	BIO_free(in);
	if (!certificate)
		return pb_fail(err, EBADMSG, "the session's CA has no certificate in PEM");
	trust->hash = X509_subject_name_hash(certificate);
	out = must(open_memstream(&trust->pem, &len));
	PEM_write_X509(out, certificate);
	fclose(out);
	X509_free(certificate);
	must(trust->pem);
	return 0;
}

static enum place_kind kind_of(struct trust *trust, const char *path)
{
	__autoplace struct place place = view_find(&trust->view, "/", path);

	return place.kind;
}

static bool is_given(struct trust *trust, const struct location *location)
{
	return location->given && kind_of(trust, location->given) == PLACE_FOLDER;
}

/* Returns false if something is there already. */
static bool make(struct trust *trust, enum mask_kind kind, const char *path, const char *text)
{
	__autoplace struct place place = view_find(&trust->view, "/", path);

	if (place.kind == PLACE_FREE)
		layout_mask(trust->view.plan->layout, kind, place.path, 0644, text);
	return place.kind == PLACE_FREE;
}

/* @path is that of a PLACE_FILE. */
static bool extend(struct trust *trust, enum mask_kind kind, const char *path, const char *text)
{
	if (trust->stores == TRUST_STORES_MAX)
		return false;
	trust->stores++;
	layout_mask(trust->view.plan->layout, kind, path, 0644, text);
	return true;
}

/* Returns whether @path is now a file with the CA, as it may have been by another name. */
static bool extend_bundle(struct trust *trust, const char *path)
{
	__autoplace struct place place = view_find(&trust->view, "/", path);

	if (place.kind == PLACE_MASK)
		return strstr(layout_find_mask(trust->view.plan->layout, place.path)->text,
			      trust->pem);
	return place.kind == PLACE_FILE && extend(trust, MASK_APPENDED, place.path, trust->pem);
}

static void add_bundles(struct trust *trust)
{
	for (size_t i = 0; i < ARRAY_SIZE(bundles); i++) {
		if (extend_bundle(trust, bundles[i].path) && !trust->bundle)
			trust->bundle = bundles[i].path;
	}
	if (trust->bundle)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(bundles); i++) {
		if (is_given(trust, &bundles[i]) &&
		    make(trust, MASK_FILE, bundles[i].path, trust->pem) && !trust->bundle)
			trust->bundle = bundles[i].path;
	}
}

static void add_anchors(struct trust *trust)
{
	for (size_t i = 0; i < ARRAY_SIZE(anchors); i++) {
		__autofree char *path = xasprintf("%s/ca-%08lx.crt", anchors[i].path, trust->hash);

		if (is_given(trust, &anchors[i]) &&
		    (make(trust, MASK_FILE, path, trust->pem) || extend_bundle(trust, path)) &&
		    !trust->anchor)
			trust->anchor = xstrdup(path);
	}
}

/* The two links that update-ca-certificates would make. */
static void add_hashed(struct trust *trust, const char *folder)
{
	__autofree char *name = xasprintf("ca-%08lx.pem", trust->hash);
	__autofree char *named = path_join(folder, name);

	if (!trust->anchor || !make(trust, MASK_LINK, named, trust->anchor))
		return;
	for (unsigned int i = 0; i < SAME_HASH_MAX; i++) {
		__autofree char *path = xasprintf("%s/%08lx.%u", folder, trust->hash, i);

		if (make(trust, MASK_LINK, path, name))
			return;
	}
}

static void found_bundle(struct view *view, const char *path)
{
	struct trust *trust = container_of(view, struct trust, view);

	extend(trust, MASK_APPENDED, path, trust->pem);
}

static void found_keystore(struct view *view, const char *path)
{
	struct trust *trust = container_of(view, struct trust, view);

	extend(trust, MASK_KEYSTORE, path, trust->pem);
}

static void found_python(struct view *view, const char *path)
{
	view_match(view, path, "site-packages/certifi/cacert.pem", PLACE_FILE, found_bundle);
	view_match(view, path, "dist-packages/certifi/cacert.pem", PLACE_FILE, found_bundle);
}

static void found_prefix(struct view *view, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(prefix_keystores); i++)
		view_match(view, path, prefix_keystores[i], PLACE_FILE, found_keystore);
	/* Conda's own OpenSSL reads this one. */
	view_match(view, path, "ssl/cacert.pem", PLACE_FILE, found_bundle);
	view_match(view, path, "lib/python*", PLACE_FOLDER, found_python);
}

static const char *value_of(const struct exec_config *config, const char *name)
{
	size_t len = strlen(name);

	for (unsigned int i = 0; i < config->nr_env; i++) {
		if (!strncmp(config->env[i], name, len) && config->env[i][len] == '=')
			return config->env[i] + len + 1;
	}
	return "";
}

/* Each of @list, which is like PATH, leads to a prefix by @way. */
static void add_prefixes(struct trust *trust, const char *list, const char *way)
{
	__autofree char *copy = xstrdup(list);

	for (char *rest = copy; rest;) {
		const char *folder = strsep(&rest, ":");
		__autoplace struct place place = view_find(&trust->view, "/", folder);

		if (*folder == '/' && place.kind == PLACE_FOLDER)
			view_match(&trust->view, place.path, way, PLACE_FOLDER, found_prefix);
	}
}

static void add_private_stores(struct trust *trust, const struct exec_config *defaults)
{
	for (size_t i = 0; i < ARRAY_SIZE(system_keystores); i++)
		view_match(&trust->view, "/", system_keystores[i], PLACE_FILE, found_keystore);
	add_prefixes(trust, value_of(defaults, "JAVA_HOME"), ".");
	add_prefixes(trust, value_of(defaults, "PATH"), "..");
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		view_match(&trust->view, "/", prefixes[i], PLACE_FOLDER, found_prefix);
}

/* This reaches each pip that is yet to be installed, with the roots that it brings. */
static void add_pip_file(struct trust *trust)
{
	__autofree char *text = xasprintf("[global]\ncert = %s\n", trust->bundle);

	for (size_t i = 0; i < ARRAY_SIZE(pip_files); i++) {
		if (make(trust, MASK_FILE, pip_files[i], text))
			return;
	}
}

/* Adds to the file @path, if there is one. */
static void add_line(struct trust *trust, const char *path, const char *line)
{
	__autoplace struct place place = view_find(&trust->view, "/", path);
	struct layout *layout = trust->view.plan->layout;
	__autofree char *text = NULL;
	const struct mask *mask;

	if (place.kind == PLACE_FILE)
		extend(trust, MASK_APPENDED, place.path, line);
	if (place.kind != PLACE_MASK)
		return;
	mask = layout_find_mask(layout, place.path);
	text = xasprintf("%s%s", mask->text, line);
	layout_mask(layout, mask->kind, place.path, mask->mode, text);
}

/* sudo and a login start from an empty environment, so they are told of the variables too. */
static void add_variables(struct trust *trust, struct exec_config *defaults)
{
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *name = variables[i].name, *value = value_of(defaults, name);
		__autofree char *pair = NULL, *login = NULL, *sudo = NULL;

		if (!*value && !variables[i].wanted)
			continue;
		if (*value != '/' || !extend_bundle(trust, value)) {
			pair = xasprintf("%s=%s", name, !i && trust->anchor ? trust->anchor :
									      trust->bundle);
			env_put(&defaults->env, &defaults->nr_env, pair);
			login = xasprintf("%s\n", pair);
			add_line(trust, "/etc/environment", login);
		}
		sudo = xasprintf("Defaults env_keep += \"%s\"\n", name);
		add_line(trust, "/etc/sudoers", sudo);
	}
}

int plan_trust(struct plan *plan, const char *ca_pem, struct exec_config *defaults,
	       struct pb_error *err)
{
	__cleanup(trust_free) struct trust trust = { .view.plan = plan };
	int ret = read_certificate(&trust, ca_pem, err);

	if (ret)
		return ret;
	/* What matters most comes first, before any limit is reached. */
	add_bundles(&trust);
	add_anchors(&trust);
	add_hashed(&trust, "/etc/ssl/certs");
	trust.bundle = trust.bundle ?: trust.anchor;
	if (trust.bundle) {
		add_variables(&trust, defaults);
		add_pip_file(&trust);
	}
	add_private_stores(&trust, defaults);
	return 0;
}
