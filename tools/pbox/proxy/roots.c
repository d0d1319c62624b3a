// SPDX-License-Identifier: GPL-2.0
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "proxy/roots.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/text_file.h"

#define BUNDLE_MAX	(4 << 20)
/* Those of a certificate that lie between its version and its subject. */
#define FIELDS_BEFORE_SUBJECT	4

struct root {
	unsigned char *der;
	long len;
	X509_NAME *subject;
	X509 *certificate;
};

static struct {
	char *host_bundle;
	size_t host_len, count;
	struct root *at;
	X509_STORE *store;
} roots;

/* Moves *@at into an element, or past it.  Returns its class, or -1. */
static int step(const unsigned char **at, const unsigned char *end, bool past)
{
	int tag, class;
	long len;

	if (ASN1_get_object(at, &len, &tag, &class, end - *at) & 0x80)
		return -1;
	if (past)
		*at += len;
	return class;
}

static X509_NAME *read_subject(const unsigned char *at, long len)
{
	const unsigned char *end = at + len;

	for (int depth = 0; depth < 2; depth++) {
		if (step(&at, end, false) < 0)
			return NULL;
	}
	for (int fields = 0; fields < FIELDS_BEFORE_SUBJECT;) {
		int class = step(&at, end, true);

		if (class < 0)
			return NULL;
		fields += class == V_ASN1_UNIVERSAL;
	}
	return d2i_X509_NAME(NULL, &at, end - at);
}

/* Returns how many certificates it had. */
static size_t add_bundle(const char *pem, size_t len)
{
	BIO *text = must(BIO_new_mem_buf(pem, len));
	size_t before = roots.count;
	struct root root = {};
	char *type, *header;

	while (PEM_read_bio(text, &type, &header, &root.der, &root.len)) {
		root.subject = strcmp(type, PEM_STRING_X509) ? NULL : read_subject(root.der, root.len);
		if (root.subject) {
			roots.at = xgrow(roots.at, roots.count, sizeof(root));
			roots.at[roots.count++] = root;
		} else {
			OPENSSL_clear_free(root.der, root.len);
		}
		OPENSSL_free(type);
		OPENSSL_free(header);
	}
	ERR_clear_error();
	BIO_free(text);
	return roots.count - before;
}

int roots_read_host(struct pb_error *err)
{
	const char *const paths[] = {
		X509_get_default_cert_file(), "/etc/ssl/certs/ca-certificates.crt",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths) && !roots.host_bundle; i++) {
		__autoclose int fd = open(paths[i], O_RDONLY | O_CLOEXEC);

		if (fd >= 0)
			roots.host_bundle = read_all(fd, BUNDLE_MAX, &roots.host_len);
		if (!roots.host_bundle && errno != ENOENT)
			return pb_fail_errno(err, "cannot read the host's roots, %s", paths[i]);
	}
	return 0;
}

int roots_read(int fd, const char *name, struct pb_error *err)
{
	__autofree char *pem = must(malloc(BUNDLE_MAX + 1));
	ssize_t len = text_file_read(fd, pem, BUNDLE_MAX + 1);
	size_t count;

	if (len < 0)
		return pb_fail_errno(err, "cannot read the roots in %s", name);
	count = add_bundle(pem, len);
	/* The file may hold a key as well. */
	explicit_bzero(pem, len);
	return count ? 0 : pb_fail(err, EINVAL, "%s has no certificate in PEM", name);
}

static int find_by_subject(X509_LOOKUP *lookup, X509_LOOKUP_TYPE type, const X509_NAME *name,
			   X509_OBJECT *result)
{
	X509 *found = NULL;

	for (size_t i = 0; type == X509_LU_X509 && i < roots.count; i++) {
		struct root *root = &roots.at[i];
		const unsigned char *der = root->der;

		if (X509_NAME_cmp(root->subject, name))
			continue;
		if (!root->certificate)
			root->certificate = d2i_X509(NULL, &der, root->len);
		if (root->certificate && X509_STORE_add_cert(roots.store, root->certificate))
			found = root->certificate;
	}
	if (!found || !X509_OBJECT_set1_X509(result, found))
		return 0;
	/* The caller takes the result as borrowed. */
	X509_free(found);
	return 1;
}

X509_STORE *roots_store(void)
{
	X509_LOOKUP_METHOD *method;

	if (roots.store)
		return roots.store;
	if (roots.host_bundle)
		add_bundle(roots.host_bundle, roots.host_len);
	free(roots.host_bundle);
	roots.host_bundle = NULL;
	method = must(X509_LOOKUP_meth_new("roots"));
	X509_LOOKUP_meth_set_get_by_subject(method, find_by_subject);
	roots.store = must(X509_STORE_new());
	must(X509_STORE_add_lookup(roots.store, method));
	X509_STORE_set_flags(roots.store, X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_TRUSTED_FIRST);
	return roots.store;
}
