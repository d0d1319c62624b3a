// SPDX-License-Identifier: GPL-2.0
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <sys/param.h>

#include "proxy/authority.h"
#include "proxy/deadline.h"
#include "proxy/parse/dns.h"
#include "session/alloc.h"

#define ORGANIZATION	"Network Trust Services"
#define ROOT_NAME	"Network Trust Services Root E1"
/* The end of 2200. */
#define ROOT_END	7289654399
#define DAY		(24 * 60 * 60L)
#define LEAF_BEFORE	(7 * DAY)
#define LEAF_AFTER	(83 * DAY)
#define LEAVES		256
#define SERIAL_BITS	127

struct extension {
	int nid;
	const char *value;
};

static struct {
	EVP_PKEY *key, *leaf_key;
	X509 *root;
	SSL_CTX *server;
	struct leaf {
		char *names;
		time_t made;
		X509 *certificate;
	} leaves[LEAVES];
	unsigned int oldest;
} authority;

static bool add_name(X509 *certificate, const char *field, const char *text)
{
	return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_ASC,
					  (const unsigned char *)text, -1, -1, 0);
}

static bool set_serial(X509 *certificate)
{
	BIGNUM *serial = must(BN_new());
	bool done = BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
		    BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));

	BN_free(serial);
	return done;
}

/* The first is the root, which signs itself.  @extensions ends with a zeroed one. */
static X509 *issue(const char *name, EVP_PKEY *key, time_t from, time_t until,
		   const struct extension *extensions)
{
	X509 *made = must(X509_new()), *issuer = authority.root ?: made;
	X509V3_CTX context;
	bool good;

	good = X509_set_version(made, X509_VERSION_3) && set_serial(made) &&
	       add_name(made, "O", ORGANIZATION) &&
	       (strlen(name) > ub_common_name || add_name(made, "CN", name)) &&
	       X509_set_issuer_name(made, X509_get_subject_name(issuer)) &&
	       ASN1_TIME_set(X509_getm_notBefore(made), from) &&
	       ASN1_TIME_set(X509_getm_notAfter(made), until) && X509_set_pubkey(made, key);
	X509V3_set_ctx(&context, issuer, made, NULL, NULL, 0);
	for (; good && extensions->value; extensions++) {
		X509_EXTENSION *extension;

		extension = X509V3_EXT_nconf_nid(NULL, &context, extensions->nid, extensions->value);
		good = extension && X509_add_ext(made, extension, -1);
		X509_EXTENSION_free(extension);
	}
	if (good && X509_sign(made, authority.key, EVP_sha256()))
		return made;
	X509_free(made);
	return NULL;
}

int authority_make(struct bytes *pem, struct pb_error *err)
{
	static const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,digitalSignature,keyCertSign,cRLSign" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid:always" },
		{}
	};
	BIO *text = must(BIO_new(BIO_s_mem()));
	char *data;
	long len;

	authority.key = EVP_EC_gen("P-256");
	if (authority.key)
		authority.root = issue(ROOT_NAME, authority.key, 0, ROOT_END, extensions);
	if (authority.root && PEM_write_bio_X509(text, authority.root)) {
		len = BIO_get_mem_data(text, &data);
		bytes_add(pem, data, len);
	}
	BIO_free(text);
	return pem->len ? 0 : pb_fail(err, EIO, "cannot make the session's CA: %s",
				      ERR_reason_error_string(ERR_get_error()) ?: "OpenSSL failed");
}

/* @names is a subjectAltName as OpenSSL writes it. */
static X509 *find_leaf(const char *name, const char *names)
{
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid:always" },
		{ NID_subject_alt_name, names },
		{}
	};
	time_t now = lived_date();
	struct leaf *leaf;

	for (leaf = authority.leaves; leaf < authority.leaves + LEAVES; leaf++) {
		if (leaf->certificate && !strcmp(leaf->names, names) && labs(now - leaf->made) < DAY)
			return leaf->certificate;
	}
	leaf = &authority.leaves[authority.oldest++ % LEAVES];
	free(leaf->names);
	X509_free(leaf->certificate);
	leaf->names = xstrdup(names);
	leaf->made = now;
	leaf->certificate = issue(name, authority.leaf_key, MAX(now - LEAF_BEFORE, 0),
				  now + LEAF_AFTER, extensions);
	return leaf->certificate;
}

/* A client that names the wrong host gets that certificate, and can then be told of its mistake. */
static int choose_certificate(SSL *ssl, void *arg)
{
	const char *asked = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
	const struct pb_dest *dest = SSL_get_app_data(ssl);
	char host[DNS_NAME_SIZE], addr[PB_DEST_SIZE];
	const char *name = dest->host;
	__autofree char *names = NULL;
	X509 *leaf;

	if (asked && dns_host_name(asked, strlen(asked), host))
		name = host;
	pb_format_addr(dest, addr);
	if (*dest->host)
		names = xasprintf("DNS:%s", name);
	else
		names = *name ? xasprintf("DNS:%s,IP:%s", name, addr) : xasprintf("IP:%s", addr);
	leaf = find_leaf(*name ? name : addr, names);
	return leaf && SSL_use_certificate(ssl, leaf) && SSL_use_PrivateKey(ssl, authority.leaf_key);
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
			   const unsigned char *offered, unsigned int len, void *arg)
{
	static const char http[] = "http/1.1";

	for (unsigned int at = 0; at < len; at += 1 + offered[at]) {
		if (offered[at] == strlen(http) && len - at > strlen(http) &&
		    !memcmp(offered + at + 1, http, strlen(http))) {
			*chosen = offered + at + 1;
			*chosen_len = offered[at];
			return SSL_TLSEXT_ERR_OK;
		}
	}
	return SSL_TLSEXT_ERR_NOACK;
}

SSL *authority_serve(const struct pb_dest *dest)
{
	SSL *ssl;

	if (!authority.server) {
		authority.leaf_key = must(EVP_EC_gen("P-256"));
		authority.server = must(SSL_CTX_new(TLS_server_method()));
		SSL_CTX_set_min_proto_version(authority.server, TLS1_2_VERSION);
		SSL_CTX_set_options(authority.server, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
				    SSL_OP_IGNORE_UNEXPECTED_EOF);
		/* A ticket that a client never reads would turn its close into a reset. */
		SSL_CTX_set_num_tickets(authority.server, 0);
		SSL_CTX_set_session_cache_mode(authority.server, SSL_SESS_CACHE_OFF);
		SSL_CTX_set_cert_cb(authority.server, choose_certificate, NULL);
		SSL_CTX_set_alpn_select_cb(authority.server, choose_protocol, NULL);
	}
	ssl = must(SSL_new(authority.server));
	SSL_set_app_data(ssl, (void *)dest);
	SSL_set_accept_state(ssl);
	return ssl;
}
