// SPDX-License-Identifier: GPL-2.0
/* One visit to a PKCS#11 token. */
#include <string.h>
#include <sys/random.h>

#include "evidence/key_device.h"
#include "evidence/pkcs11_token.h"

#define ATTRIBUTE_MAX	256
#define NEW_ID_SIZE	16

#define ATTRIBUTE(type, value)	((CK_ATTRIBUTE){ (type), (void *)&(value), sizeof(value) })

static const CK_BBOOL yes = CK_TRUE, no = CK_FALSE;
static const CK_KEY_TYPE edwards = CKK_EC_EDWARDS;

static int log_in(struct token *token, CK_USER_TYPE user, const struct device_request *request,
		  struct pb_error *err)
{
	CK_FLAGS flags = token->info.flags;
	const char *pin = request->pin;
	CK_RV rv;

	if (user == CKU_USER && !(flags & CKF_LOGIN_REQUIRED) && !pin)
		return 0;
	if (flags & CKF_USER_PIN_LOCKED)
		return pb_fail(err, EKEYREVOKED, "the token is locked; its officer can set a new PIN");
	if (!pin && !(flags & CKF_PROTECTED_AUTHENTICATION_PATH))
		return pb_fail(err, ENOKEY, "the token needs a PIN");
	if (user == CKU_USER && (flags & CKF_USER_PIN_FINAL_TRY) && pin && !request->pin_typed)
		return pb_fail(err, EACCES, "one more wrong PIN would lock the token; %s",
			       "log in to it once from a terminal");
	rv = token->module->C_Login(token->session, user, (CK_UTF8CHAR *)pin, pin ? strlen(pin) : 0);
	if (rv == CKR_PIN_INCORRECT || rv == CKR_PIN_INVALID || rv == CKR_PIN_LEN_RANGE)
		return pb_fail(err, EKEYREJECTED, "the token refused the PIN");
	return rv && rv != CKR_USER_ALREADY_LOGGED_IN ? token_fail(rv, "log in", err) : 0;
}

/* Returns how many objects match, up to 2.  @type, @label and @id may each be NULL. */
static int find(struct token *token, CK_OBJECT_CLASS class, const CK_KEY_TYPE *type,
		const CK_ATTRIBUTE *label, const CK_ATTRIBUTE *id, CK_OBJECT_HANDLE *object,
		struct pb_error *err)
{
	CK_ATTRIBUTE template[4] = { ATTRIBUTE(CKA_CLASS, class) };
	CK_OBJECT_HANDLE found[2] = {};
	CK_ULONG count = 1;
	CK_RV rv;

	if (type)
		template[count++] = ATTRIBUTE(CKA_KEY_TYPE, *type);
	if (label)
		template[count++] = *label;
	if (id)
		template[count++] = *id;
	rv = token->module->C_FindObjectsInit(token->session, template, count) ?:
	     token->module->C_FindObjects(token->session, found, ARRAY_SIZE(found), &count) ?:
	     token->module->C_FindObjectsFinal(token->session);
	*object = found[0];
	return rv ? token_fail(rv, "list its keys", err) : (int)count;
}

static int find_named(struct token *token, CK_OBJECT_CLASS class, CK_OBJECT_HANDLE *object,
		      struct pb_error *err)
{
	int count = find(token, class, &edwards, token->label, token->id, object, err);

	if (count > 1)
		return pb_fail(err, ENOTUNIQ, "several keys match the URI; add object= or id=");
	if (count)
		return count < 0 ? count : 0;
	if (find(token, class, NULL, token->label, token->id, object, err) > 0)
		return pb_fail(err, EINVAL, "the token's key is not Ed25519; 'pbox key new' makes one");
	return pb_fail(err, ENOENT, "the token has no such key; 'pbox key new' makes one");
}

static bool get(struct token *token, CK_OBJECT_HANDLE object, CK_ATTRIBUTE *attribute)
{
	return !token->module->C_GetAttributeValue(token->session, object, attribute, 1);
}

/* False too if the token does not say. */
static bool flag_is(struct token *token, CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type,
		    bool wanted)
{
	CK_BBOOL value = CK_FALSE;

	return get(token, object, &ATTRIBUTE(type, value)) && !!value == wanted;
}

static int check_confined(struct token *token, CK_OBJECT_HANDLE key, struct pb_error *err)
{
	static const struct {
		CK_ATTRIBUTE_TYPE type;
		bool wanted;
		const char *fault;
	} demands[] = {
		{ CKA_EXTRACTABLE, false, "can be extracted" },
		{ CKA_SENSITIVE, true, "can be read" },
		{ CKA_LOCAL, true, "was made outside it" },
		{ CKA_NEVER_EXTRACTABLE, true, "could once be extracted" },
		{ CKA_ALWAYS_SENSITIVE, true, "could once be read" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(demands); i++) {
		if (!flag_is(token, key, demands[i].type, demands[i].wanted))
			return pb_fail(err, EPERM, "the token's key %s, so %s", demands[i].fault,
				       "others may have it; 'pbox key new' makes one that stays inside");
	}
	return 0;
}

/* Tokens give the point either bare or as a DER octet string. */
static int read_public(struct token *token, CK_OBJECT_HANDLE object, struct device_answer *answer,
		       struct pb_error *err)
{
	uint8_t bytes[ATTRIBUTE_MAX] = {};
	CK_ATTRIBUTE point = ATTRIBUTE(CKA_EC_POINT, bytes);
	size_t len = get(token, object, &point) ? point.ulValueLen : 0;
	size_t header = len > KEY_PUBLIC_SIZE && bytes[0] == 4 && bytes[1] == KEY_PUBLIC_SIZE ? 2 : 0;

	if (len != header + KEY_PUBLIC_SIZE)
		return pb_fail(err, EINVAL, "the token's key is not Ed25519; 'pbox key new' makes one");
	memcpy(answer->public, bytes + header, KEY_PUBLIC_SIZE);
	return 0;
}

/* The halves of a pair have one id; where that is not enough, one label too. */
static int find_public(struct token *token, CK_OBJECT_HANDLE key, CK_OBJECT_HANDLE *public,
		       struct pb_error *err)
{
	uint8_t id_bytes[ATTRIBUTE_MAX], label_bytes[ATTRIBUTE_MAX];
	CK_ATTRIBUTE id = ATTRIBUTE(CKA_ID, id_bytes), label = ATTRIBUTE(CKA_LABEL, label_bytes);
	int count = 0;

	if (get(token, key, &id))
		count = find(token, CKO_PUBLIC_KEY, &edwards, NULL, &id, public, err);
	if (count > 1 && get(token, key, &label))
		count = find(token, CKO_PUBLIC_KEY, &edwards, &label, &id, public, err);
	if (count < 0)
		return count;
	return count == 1 ? 0 : pb_fail(err, ENOENT, "no one public key has the private key's id");
}

static int sign(struct token *token, CK_OBJECT_HANDLE key, const struct device_request *request,
		struct device_answer *answer, struct pb_error *err)
{
	CK_MECHANISM mechanism = { .mechanism = CKM_EDDSA };
	bool each_time = flag_is(token, key, CKA_ALWAYS_AUTHENTICATE, true);
	CK_RV rv = token->module->C_SignInit(token->session, &mechanism, key);
	CK_ULONG len = KEY_SIGNATURE_SIZE;

	if (!rv && each_time && log_in(token, CKU_CONTEXT_SPECIFIC, request, err))
		return -err->code;
	rv = rv ?: token->module->C_Sign(token->session, (CK_BYTE *)request->data, request->len,
					 answer->signature, &len);
	return rv ? token_fail(rv, "sign", err) : 0;
}

static int check_unused(struct token *token, struct pb_error *err)
{
	static const CK_OBJECT_CLASS classes[] = { CKO_PRIVATE_KEY, CKO_PUBLIC_KEY };
	CK_OBJECT_HANDLE object;
	int count = 0;

	for (size_t i = 0; !count && i < ARRAY_SIZE(classes); i++) {
		count = find(token, classes[i], NULL, token->label, NULL, &object, err);
		if (!count && token->id)
			count = find(token, classes[i], NULL, NULL, token->id, &object, err);
	}
	if (count > 0)
		return pb_fail(err, EEXIST, "the token has a key of that label or id, %s",
			       "which is never overwritten; name another");
	return count;
}

static CK_RV generate(struct token *token, CK_ATTRIBUTE id, const char *curve)
{
	CK_MECHANISM mechanism = { .mechanism = CKM_EC_EDWARDS_KEY_PAIR_GEN };
	CK_ATTRIBUTE public[] = {
		*token->label, id, ATTRIBUTE(CKA_TOKEN, yes), ATTRIBUTE(CKA_PRIVATE, no),
		ATTRIBUTE(CKA_VERIFY, yes), { CKA_EC_PARAMS, (void *)curve, strlen(curve) },
	};
	CK_ATTRIBUTE private[] = {
		*token->label, id, ATTRIBUTE(CKA_TOKEN, yes), ATTRIBUTE(CKA_PRIVATE, yes),
		ATTRIBUTE(CKA_SIGN, yes), ATTRIBUTE(CKA_SENSITIVE, yes),
		ATTRIBUTE(CKA_EXTRACTABLE, no),
	};
	CK_OBJECT_HANDLE made[2];

	return token->module->C_GenerateKeyPair(token->session, &mechanism, public,
						ARRAY_SIZE(public), private, ARRAY_SIZE(private),
						&made[0], &made[1]);
}

static int make(struct token *token, struct pb_error *err)
{
	uint8_t random[NEW_ID_SIZE];
	CK_ATTRIBUTE id = token->id ? *token->id : ATTRIBUTE(CKA_ID, random);
	int ret = check_unused(token, err);
	CK_RV rv;

	if (ret)
		return ret;
	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return pb_fail_errno(err, "cannot choose an id");
	/* In DER: some tokens know the curve by its name alone, and some by its OID. */
	rv = generate(token, id, "\023\014edwards25519");
	if (rv)
		rv = generate(token, id, "\x06\x03\x2b\x65\x70");
	return rv ? token_fail(rv, "make an Ed25519 key", err) : 0;
}

static int serve_pkcs11(const struct device_request *request, struct device_answer *answer,
			struct pb_error *err)
{
	struct token token __cleanup(token_close) = {};
	bool making = request->task == DEVICE_MAKE;
	const CK_TOKEN_INFO *info = &token.info;
	CK_OBJECT_HANDLE key = 0, public = 0;
	int ret = token_open(request->uri, making, &token, err);

	if (ret)
		return ret;
	device_name(answer, info->manufacturerID, sizeof(info->manufacturerID), info->model,
		    sizeof(info->model));
	if (request->task == DEVICE_LOOK)
		return 0;
	if (request->task == DEVICE_SHOW)
		return find_named(&token, CKO_PUBLIC_KEY, &public, err) ?:
		       read_public(&token, public, answer, err);
	if (making && (!token.label || !token.label->ulValueLen))
		return pb_fail_usage(err, "a new key needs a label; add object=LABEL to the URI");
	return log_in(&token, CKU_USER, request, err) ?: (making ? make(&token, err) : 0) ?:
	       find_named(&token, CKO_PRIVATE_KEY, &key, err) ?: check_confined(&token, key, err) ?:
	       find_public(&token, key, &public, err) ?: read_public(&token, public, answer, err) ?:
	       sign(&token, key, request, answer, err);
}

const struct device pkcs11_device = { "token", serve_pkcs11 };
