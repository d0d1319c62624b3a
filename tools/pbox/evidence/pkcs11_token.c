// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>
#include <p11-kit/p11-kit.h>
#include <p11-kit/uri.h>
#include <string.h>

#include "evidence/key_uri.h"
#include "evidence/pkcs11_token.h"
#include "session/alloc.h"

#define LIBRARY		"libp11-kit.so.0"
#define SLOTS_MAX	1024

static struct {
#define FUNCTION(member, symbol)	typeof(symbol)(*(member))
#include "evidence/pkcs11_list.h"
} kit;

struct search {
	P11KitUri *uri;
	struct token *token;
	unsigned int modules, matches;
	CK_RV failure;			/* of a module that did not start */
};

static int load_kit(struct pb_error *err)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	bool loaded = library;

#define FUNCTION(member, symbol)	(loaded = loaded && (kit.member = dlsym(library, #symbol)))
#include "evidence/pkcs11_list.h"
	return loaded ? 0 : pb_fail(err, ELIBACC, "%s; install libp11-kit0", dlerror());
}

int token_fail(CK_RV rv, const char *verb, struct pb_error *err)
{
	return pb_fail(err, EIO, "the token cannot %s: %s", verb, kit.strerror(rv));
}

static bool slot_matches(P11KitUri *uri, CK_FUNCTION_LIST *module, CK_SLOT_ID slot,
			 CK_TOKEN_INFO *token)
{
	CK_SLOT_ID wanted = kit.uri_get_slot_id(uri);
	CK_SLOT_INFO info;

	return (wanted == (CK_SLOT_ID)-1 || wanted == slot) && !module->C_GetSlotInfo(slot, &info) &&
	       kit.uri_match_slot_info(uri, &info) && !module->C_GetTokenInfo(slot, token) &&
	       (token->flags & CKF_TOKEN_INITIALIZED) && kit.uri_match_token_info(uri, token);
}

static void search_module(struct search *search, CK_FUNCTION_LIST *module)
{
	CK_RV rv = kit.module_initialize(module);
	CK_SLOT_ID slots[SLOTS_MAX];
	CK_ULONG count = SLOTS_MAX;
	CK_TOKEN_INFO token;
	CK_INFO info;

	search->modules++;
	if (rv) {
		search->failure = rv;
		return;
	}
	if (module->C_GetInfo(&info) || !kit.uri_match_module_info(search->uri, &info) ||
	    module->C_GetSlotList(CK_TRUE, slots, &count))
		count = 0;
	for (CK_ULONG i = 0; i < count; i++) {
		if (!slot_matches(search->uri, module, slots[i], &token) || search->matches++)
			continue;
		search->token->module = module;
		search->token->slot = slots[i];
		search->token->info = token;
	}
	if (search->token->module != module)
		kit.module_finalize(module);
}

static int search_modules(struct search *search, struct pb_error *err)
{
	const char *path = kit.uri_get_module_path(search->uri);
	const char *wanted = kit.uri_get_module_name(search->uri);
	CK_FUNCTION_LIST **list, *module;

	if (path) {
		module = kit.module_load(path, 0);
		if (!module)
			return pb_fail(err, ELIBACC, "module-path: %s", kit.message() ?: "not a module");
		search_module(search, module);
		return 0;
	}
	for (list = kit.modules_load(NULL, 0); list && *list; list++) {
		char *name __autofree = kit.module_get_name(*list);

		/* The trust store shows itself as a token. */
		if (!(kit.module_get_flags(*list) & P11_KIT_MODULE_TRUSTED) &&
		    (!wanted || !strcmp(wanted, name ?: "")))
			search_module(search, *list);
	}
	if (!search->modules)
		return pb_fail(err, ENODEV, "p11-kit has no %s; add ?module-path=LIBRARY to the URI",
			       wanted ? "module of that name" : "modules");
	return 0;
}

static int parse_uri(const char *text, struct search *search, struct pb_error *err)
{
	/* The scheme may be in any case. */
	char *lower __autofree = xasprintf(PKCS11_SCHEME "%s", text + strlen(PKCS11_SCHEME));
	int result;

	search->uri = must(kit.uri_new());
	result = kit.uri_parse(lower, P11_KIT_URI_FOR_ANY, search->uri);
	if (result || kit.uri_any_unrecognized(search->uri))
		return pb_fail_usage(err, "not a PKCS#11 URI: %s",
				     result ? kit.uri_message(result) : "a value is too long or unknown");
	search->token->label = kit.uri_get_attribute(search->uri, CKA_LABEL);
	search->token->id = kit.uri_get_attribute(search->uri, CKA_ID);
	return 0;
}

int token_open(const char *uri, bool writable, struct token *token, struct pb_error *err)
{
	CK_FLAGS flags = CKF_SERIAL_SESSION | (writable ? CKF_RW_SESSION : 0);
	struct search search = { .token = token };
	CK_RV rv;
	int ret;

	ret = load_kit(err) ?: parse_uri(uri, &search, err) ?: search_modules(&search, err);
	if (ret)
		return ret;
	if (!token->module && search.failure)
		return pb_fail(err, ENODEV, "no token matches the URI, and a module did not start: %s",
			       kit.strerror(search.failure));
	if (!token->module)
		return pb_fail(err, ENODEV, "no token matches the URI; plug it in, or mend token=");
	if (search.matches > 1)
		return pb_fail(err, ENOTUNIQ, "%u tokens match the URI; add token= or serial=",
			       search.matches);
	rv = token->module->C_OpenSession(token->slot, flags, NULL, NULL, &token->session);
	return rv ? token_fail(rv, "open a session", err) : 0;
}

void token_close(struct token *token)
{
	if (token->session)
		token->module->C_CloseSession(token->session);
	if (token->module)
		kit.module_finalize(token->module);
}
