// SPDX-License-Identifier: GPL-2.0
#include <endian.h>
#include <errno.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <stdbool.h>
#include <string.h>

#include "session/alloc.h"
#include "session/trust_keystore.h"

#define ALIAS		"local-ca"
#define ALIAS_UTF16	"\0l\0o\0c\0a\0l\0-\0c\0a"

/* The magic number and the version.  Then come a count, the entries and a digest. */
#define JKS_START	"\xfe\xed\xfe\xed\0\0\0\2"
#define JKS_HEAD_SIZE	(sizeof(JKS_START) - 1 + sizeof(uint32_t))
/* Hashed before the store: the password of every cacerts, in UTF-16, and the format's salt. */
#define JKS_KEY		"\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"
/* A trusted certificate, its alias, a date of 0, and its type. */
#define JKS_ENTRY	"\0\0\0\2\0\x08" ALIAS "\0\0\0\0\0\0\0\0\0\5X.509"

#define DER_OCTETS	0x04
#define DER_SEQUENCE	0x30
#define DER_EXPLICIT	0xa0
#define DER_LONG	0x80

#define PFX_VERSION	"\x02\x01\x03"
#define OID_DATA	"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"
#define OID_CERT_BAG	"\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03"
#define OID_X509	"\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"
/* The SET of a friendlyName, and of Java's trustedKeyUsage with anyExtendedKeyUsage. */
#define BAG_ATTRIBUTES	"\x31\x39" \
	"\x30\x1f\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x09\x14\x31\x12\x1e\x10" ALIAS_UTF16 \
	"\x30\x16\x06\x0c\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01" \
	"\x31\x06\x06\x04\x55\x1d\x25\x00"

struct bytes {
	const uint8_t *data;
	size_t len;
};

#define BYTES(text)	{ (const uint8_t *)(text), sizeof(text) - 1 }

/* A DER value that holds @before, the next value, and @after. */
struct frame {
	uint8_t tag;
	struct bytes before;
	struct bytes after;
};

/* RFC 7292, from the outside in: a PFX down to its list of ContentInfos. */
static const struct frame pfx_frames[] = {
	{ .tag = DER_SEQUENCE, .before = BYTES(PFX_VERSION) },
	{ .tag = DER_SEQUENCE, .before = BYTES(OID_DATA) },
	{ .tag = DER_EXPLICIT }, { .tag = DER_OCTETS }, { .tag = DER_SEQUENCE },
};

/* One such ContentInfo down to the certificate in its one SafeBag. */
static const struct frame bag_frames[] = {
	{ .tag = DER_SEQUENCE, .before = BYTES(OID_DATA) },
	{ .tag = DER_EXPLICIT }, { .tag = DER_OCTETS }, { .tag = DER_SEQUENCE },
	{ .tag = DER_SEQUENCE, .before = BYTES(OID_CERT_BAG), .after = BYTES(BAG_ATTRIBUTES) },
	{ .tag = DER_EXPLICIT },
	{ .tag = DER_SEQUENCE, .before = BYTES(OID_X509) },
	{ .tag = DER_EXPLICIT }, { .tag = DER_OCTETS },
};

static void put(FILE *out, struct bytes bytes)
{
	if (bytes.len)
		fwrite(bytes.data, 1, bytes.len, out);
}

static void put_be32(FILE *out, uint32_t value)
{
	value = htobe32(value);
	fwrite(&value, sizeof(value), 1, out);
}

static bool skip(struct bytes *bytes, struct bytes start)
{
	if (!start.len)
		return true;
	if (bytes->len < start.len || memcmp(bytes->data, start.data, start.len) != 0)
		return false;
	*bytes = (struct bytes){ bytes->data + start.len, bytes->len - start.len };
	return true;
}

static void write_jks(FILE *out, struct bytes store, struct bytes certificate)
{
	const struct bytes key = BYTES(JKS_KEY), start = BYTES(JKS_START), entry = BYTES(JKS_ENTRY);
	uint8_t digest[SHA_DIGEST_LENGTH];
	__autofree char *hashed = NULL;
	struct bytes entries = {};
	uint32_t count = 0;
	size_t len;
	FILE *text = must(open_memstream(&hashed, &len));

	if (store.len >= JKS_HEAD_SIZE + sizeof(digest) && skip(&store, start)) {
		memcpy(&count, store.data, sizeof(count));
		entries.data = store.data + sizeof(count);
		entries.len = store.len - sizeof(count) - sizeof(digest);
	}
	put(text, key);
	put(text, start);
	put_be32(text, be32toh(count) + 1);
	put(text, entries);
	put(text, entry);
	put_be32(text, certificate.len);
	put(text, certificate);
	fclose(text);
	must(SHA1(must(hashed), len, digest));
	fwrite(hashed + key.len, 1, len - key.len, out);
	fwrite(digest, sizeof(digest), 1, out);
}

/* Narrows @bytes to what the value at its start holds. */
static bool enter(struct bytes *bytes, const struct frame *frame)
{
	size_t head = 2, len;

	if (bytes->len < head || bytes->data[0] != frame->tag)
		return false;
	len = bytes->data[1];
	if (len & DER_LONG) {
		head += len - DER_LONG;
		if (head == 2 || head > 2 + sizeof(uint32_t) || head > bytes->len)
			return false;
		len = 0;
		for (size_t i = 2; i < head; i++)
			len = len << 8 | bytes->data[i];
	}
	if (len > bytes->len - head)
		return false;
	*bytes = (struct bytes){ bytes->data + head, len };
	return skip(bytes, frame->before);
}

/* How many bytes follow the first of a length. */
static unsigned int length_size(size_t len)
{
	unsigned int size = 0;

	for (size_t rest = len < DER_LONG ? 0 : len; rest; rest >>= 8)
		size++;
	return size;
}

/* The size of @count frames around @len bytes. */
static size_t framed_size(const struct frame *frames, size_t count, size_t len)
{
	while (count--) {
		len += frames[count].before.len + frames[count].after.len;
		len += 2 + length_size(len);
	}
	return len;
}

static void open_frames(FILE *out, const struct frame *frames, size_t count, size_t inner)
{
	for (const struct frame *frame = frames; count--; frame++) {
		size_t len = frame->before.len + framed_size(frame + 1, count, inner) +
			     frame->after.len;
		unsigned int size = length_size(len);

		fputc(frame->tag, out);
		fputc(size ? DER_LONG | size : (uint8_t)len, out);
		while (size--)
			fputc((uint8_t)(len >> 8 * size), out);
		put(out, frame->before);
	}
}

/* A MAC is dropped, since its password is unknown.  Java asks for none. */
static bool write_pkcs12(FILE *out, struct bytes store, struct bytes certificate)
{
	size_t bag = framed_size(bag_frames, ARRAY_SIZE(bag_frames), certificate.len);

	for (size_t i = 0; i < ARRAY_SIZE(pfx_frames); i++) {
		if (!enter(&store, &pfx_frames[i]))
			return false;
	}
	open_frames(out, pfx_frames, ARRAY_SIZE(pfx_frames), store.len + bag);
	put(out, store);
	open_frames(out, bag_frames, ARRAY_SIZE(bag_frames), certificate.len);
	put(out, certificate);
	for (size_t i = ARRAY_SIZE(bag_frames); i--;)
		put(out, bag_frames[i].after);
	return true;
}

int keystore_write(FILE *out, const uint8_t *store, size_t len, const char *pem)
{
	BIO *in = must(BIO_new_mem_buf(pem, -1));
	struct bytes old = { store, len };
	uint8_t *der;
	long size;
	int found = PEM_bytes_read_bio(&der, &size, NULL, PEM_STRING_X509, in, NULL, "");

	BIO_free(in);
	if (!found) {
		errno = EBADMSG;
		return -1;
	}
	if (!write_pkcs12(out, old, (struct bytes){ der, size }))
		write_jks(out, old, (struct bytes){ der, size });
	OPENSSL_free(der);
	return 0;
}
