// SPDX-License-Identifier: GPL-2.0
/* One visit to a TPM, through tpm2-tss, which is loaded on demand. */
#include <dlfcn.h>
#include <endian.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/random.h>
#include <tss2/tss2_esys.h>
#include <tss2/tss2_rc.h>
#include <tss2/tss2_tctildr.h>

#include "evidence/key_device.h"

/* Left to itself, the loader would go on to try simulators on the loopback. */
#define TCTI_DEFAULT	"device:/dev/tpmrm0"

#define CONFINED	(TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_FIXEDPARENT | \
			 TPMA_OBJECT_SENSITIVEDATAORIGIN)
#define NO_SESSIONS	ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE
#define NO_PASSWORD	ESYS_TR_PASSWORD, ESYS_TR_NONE, ESYS_TR_NONE

static struct {
#define FUNCTION(member, symbol)	typeof(symbol)(*(member))
#include "evidence/tpm_list.h"
} tss;

struct tpm {
	TSS2_TCTI_CONTEXT *tcti;
	ESYS_CONTEXT *esys;
	uint32_t handle;
	ESYS_TR key;
};

static int load_tss(struct pb_error *err)
{
	static const char *const libraries[] = {
		"libtss2-esys.so.0", "libtss2-tctildr.so.0", "libtss2-rc.so.0",
	};
	bool loaded = true;

	for (size_t i = 0; loaded && i < ARRAY_SIZE(libraries); i++)
		loaded = dlopen(libraries[i], RTLD_NOW | RTLD_GLOBAL);
#define FUNCTION(member, symbol)	(loaded = loaded && (tss.member = dlsym(RTLD_DEFAULT, #symbol)))
#include "evidence/tpm_list.h"
	return loaded ? 0 : pb_fail(err, ELIBACC, "%s; tpm2-tools brings it", dlerror());
}

static int tpm_fail(TSS2_RC rc, const char *verb, struct pb_error *err)
{
	return pb_fail(err, EIO, "the TPM cannot %s: %s", verb, tss.Tss2_RC_Decode(rc));
}

/* Without the number of the handle, session or parameter at fault. */
static TSS2_RC reason(TSS2_RC rc)
{
	return rc & TPM2_RC_FMT1 ? rc & (TPM2_RC_FMT1 | 0x3f) : rc & 0xfff;
}

static int tpm_open(struct tpm *tpm, struct pb_error *err)
{
	const char *tcti = getenv("TPM2TOOLS_TCTI");
	TSS2_RC rc;

	tcti = tcti && *tcti ? tcti : TCTI_DEFAULT;
	rc = tss.Tss2_TctiLdr_Initialize(tcti, &tpm->tcti) ?:
	     tss.Esys_Initialize(&tpm->esys, tpm->tcti, NULL);
	if (rc)
		return pb_fail(err, ENODEV, "cannot reach a TPM by %s (%s); TPM2TOOLS_TCTI %s", tcti,
			       tss.Tss2_RC_Decode(rc), "names the way to it");
	return 0;
}

static void tpm_close(struct tpm *tpm)
{
	if (tpm->tcti)
		tss.Tss2_TctiLdr_Finalize(&tpm->tcti);
}

/* The maker and four parts of the model follow each other, with four letters in each number. */
static int read_name(struct tpm *tpm, struct device_answer *answer, struct pb_error *err)
{
	TPMS_CAPABILITY_DATA *data __autofree = NULL;
	uint32_t words[5] = {};
	TSS2_RC rc;

	rc = tss.Esys_GetCapability(tpm->esys, NO_SESSIONS, TPM2_CAP_TPM_PROPERTIES,
				    TPM2_PT_MANUFACTURER, ARRAY_SIZE(words), NULL, &data);
	if (rc)
		return tpm_fail(rc, "describe itself", err);
	for (size_t i = 0; i < data->data.tpmProperties.count && i < ARRAY_SIZE(words); i++)
		words[i] = htobe32(data->data.tpmProperties.tpmProperty[i].value);
	device_name(answer, words, sizeof(*words), words + 1, sizeof(words) - sizeof(*words));
	return 0;
}

/* A primary key follows from the TPM's seed and its template, so the template is made unique. */
static int make(struct tpm *tpm, struct pb_error *err)
{
	TPM2B_PUBLIC template = { .publicArea = {
		.type = TPM2_ALG_ECC,
		.nameAlg = TPM2_ALG_SHA256,
		.objectAttributes = CONFINED | TPMA_OBJECT_USERWITHAUTH | TPMA_OBJECT_NODA |
				    TPMA_OBJECT_SIGN_ENCRYPT,
		.parameters.eccDetail = {
			.symmetric.algorithm = TPM2_ALG_NULL,
			.scheme = { TPM2_ALG_ECDSA, .details.ecdsa.hashAlg = TPM2_ALG_SHA256 },
			.curveID = TPM2_ECC_NIST_P256,
			.kdf.scheme = TPM2_ALG_NULL,
		},
		.unique.ecc.x.size = P256_NUMBER_SIZE,
	} };
	ESYS_TR made, kept;
	TSS2_RC rc;

	if (getrandom(template.publicArea.unique.ecc.x.buffer, P256_NUMBER_SIZE, 0) < 0)
		return pb_fail_errno(err, "cannot make the key unique");
	rc = tss.Esys_CreatePrimary(tpm->esys, ESYS_TR_RH_OWNER, NO_PASSWORD,
				    &(TPM2B_SENSITIVE_CREATE){}, &template, &(TPM2B_DATA){},
				    &(TPML_PCR_SELECTION){}, &made, NULL, NULL, NULL, NULL);
	if (reason(rc) == TPM2_RC_BAD_AUTH)
		return pb_fail(err, EACCES, "the TPM's owner has a password; %s",
			       "make the key with tpm2_createprimary and tpm2_evictcontrol");
	if (rc)
		return tpm_fail(rc, "make a P-256 key", err);
	rc = tss.Esys_EvictControl(tpm->esys, ESYS_TR_RH_OWNER, made, NO_PASSWORD, tpm->handle,
				   &kept);
	tss.Esys_FlushContext(tpm->esys, made);
	if (reason(rc) == TPM2_RC_NV_DEFINED)
		return pb_fail(err, EEXIST, "the TPM has a key at %#x, %s", tpm->handle,
			       "which is never overwritten; name another handle");
	return rc ? tpm_fail(rc, "keep the key at that handle", err) : 0;
}

/* A TPM may leave out leading zeros. */
static bool copy_number(uint8_t number[P256_NUMBER_SIZE], const TPM2B_ECC_PARAMETER *from)
{
	if (from->size > P256_NUMBER_SIZE)
		return false;
	memset(number, 0, P256_NUMBER_SIZE);
	memcpy(number + P256_NUMBER_SIZE - from->size, from->buffer, from->size);
	return true;
}

static int check_key(const TPMT_PUBLIC *key, struct device_answer *answer, struct pb_error *err)
{
	TPMA_OBJECT use = key->objectAttributes & (TPMA_OBJECT_SIGN_ENCRYPT | TPMA_OBJECT_RESTRICTED);
	const char *fault = NULL;

	answer->public[0] = 4;
	if (key->type != TPM2_ALG_ECC || key->parameters.eccDetail.curveID != TPM2_ECC_NIST_P256 ||
	    !copy_number(answer->public + 1, &key->unique.ecc.x) ||
	    !copy_number(answer->public + 1 + P256_NUMBER_SIZE, &key->unique.ecc.y))
		fault = "is not on P-256";
	else if ((key->objectAttributes & CONFINED) != CONFINED)
		fault = "can leave it, or was made outside it";
	else if (use != TPMA_OBJECT_SIGN_ENCRYPT)
		fault = "is not an unrestricted signing key";
	return fault ? pb_fail(err, EPERM, "the TPM's key %s; 'pbox key new' makes one", fault) : 0;
}

static int find_key(struct tpm *tpm, struct device_answer *answer, struct pb_error *err)
{
	TPM2B_PUBLIC *public __autofree = NULL;
	TSS2_RC rc;

	rc = tss.Esys_TR_FromTPMPublic(tpm->esys, tpm->handle, NO_SESSIONS, &tpm->key) ?:
	     tss.Esys_ReadPublic(tpm->esys, tpm->key, NO_SESSIONS, &public, NULL, NULL);
	if (reason(rc) == TPM2_RC_HANDLE)
		return pb_fail(err, ENOENT, "the TPM has no key at %#x; 'pbox key new' makes one",
			       tpm->handle);
	return rc ? tpm_fail(rc, "read the key", err) : check_key(&public->publicArea, answer, err);
}

static int sign(struct tpm *tpm, const struct device_request *request, struct device_answer *answer,
		struct pb_error *err)
{
	TPMT_SIG_SCHEME scheme = { TPM2_ALG_ECDSA, .details.ecdsa.hashAlg = TPM2_ALG_SHA256 };
	TPMT_TK_HASHCHECK no_ticket = { .tag = TPM2_ST_HASHCHECK, .hierarchy = TPM2_RH_NULL };
	TPM2B_DIGEST digest = { .size = SHA256_DIGEST_LENGTH };
	TPMT_SIGNATURE *made __autofree = NULL;
	TSS2_RC rc;

	/* Another's key may have a password, and each try would count towards a lockout. */
	if (request->expected && memcmp(request->expected, answer->public, P256_PUBLIC_SIZE) != 0)
		return pb_fail(err, ESTALE, "the TPM's key is not the one that it had at the start");
	if (!SHA256(request->data, request->len, digest.buffer))
		return pb_fail(err, EIO, "OpenSSL cannot hash");
	rc = tss.Esys_Sign(tpm->esys, tpm->key, NO_PASSWORD, &digest, &scheme, &no_ticket, &made);
	if (reason(rc) == TPM2_RC_BAD_AUTH || reason(rc) == TPM2_RC_AUTH_FAIL ||
	    reason(rc) == TPM2_RC_AUTH_UNAVAILABLE)
		return pb_fail(err, EKEYREJECTED, "the TPM's key has a password or a policy; %s",
			       "'pbox key new' makes one without");
	if (rc)
		return tpm_fail(rc, "sign", err);
	if (!copy_number(answer->signature, &made->signature.ecdsa.signatureR) ||
	    !copy_number(answer->signature + P256_NUMBER_SIZE, &made->signature.ecdsa.signatureS))
		return pb_fail(err, EIO, "the TPM's signature is malformed");
	return 0;
}

static int serve_tpm(const struct device_request *request, struct device_answer *answer,
		     struct pb_error *err)
{
	struct tpm tpm __cleanup(tpm_close) = { .handle = request->handle };
	int ret = load_tss(err) ?: tpm_open(&tpm, err) ?: read_name(&tpm, answer, err);

	if (ret || request->task == DEVICE_LOOK)
		return ret;
	return (request->task == DEVICE_MAKE ? make(&tpm, err) : 0) ?:
	       find_key(&tpm, answer, err) ?: sign(&tpm, request, answer, err);
}

const struct device tpm_device = { "TPM", serve_tpm };
