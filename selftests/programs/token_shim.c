// SPDX-License-Identifier: GPL-2.0
/*
 * A PKCS#11 module that passes all to SoftHSM, but for what a card does and SoftHSM does not.
 * Files in the folder $SHIM steer it, so that a test can change it under a live session:
 *
 *   logins      gets a line for each PIN that is tried
 *   final-try   one more wrong PIN would lock the token
 *   locked      it is locked
 *   unplugged   there is no token; the file "missed" is then made
 *   crash       the library dies as it signs
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <p11-kit/pkcs11.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static CK_FUNCTION_LIST *real, shim;
static int folder;

static bool is_set(const char *name)
{
	return !faccessat(folder, name, F_OK, 0);
}

static void note(const char *name)
{
	int fd = openat(folder, name, O_WRONLY | O_CREAT | O_APPEND, 0600);

	dprintf(fd, "once\n");
	close(fd);
}

static CK_RV get_token_info(CK_SLOT_ID slot, CK_TOKEN_INFO *info)
{
	CK_RV rv = real->C_GetTokenInfo(slot, info);

	if (is_set("unplugged")) {
		note("missed");
		return CKR_TOKEN_NOT_PRESENT;
	}
	info->flags |= is_set("final-try") ? CKF_USER_PIN_FINAL_TRY : 0;
	info->flags |= is_set("locked") ? CKF_USER_PIN_LOCKED : 0;
	return rv;
}

static CK_RV login(CK_SESSION_HANDLE session, CK_USER_TYPE user, CK_UTF8CHAR *pin, CK_ULONG len)
{
	note("logins");
	return real->C_Login(session, user, pin, len);
}

static CK_RV sign_init(CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key)
{
	if (is_set("crash"))
		raise(SIGKILL);
	return real->C_SignInit(session, mechanism, key);
}

CK_RV C_GetFunctionList(CK_FUNCTION_LIST **list)
{
	void *library = dlopen("/usr/lib/softhsm/libsofthsm2.so", RTLD_NOW);
	CK_C_GetFunctionList get = library ? dlsym(library, "C_GetFunctionList") : NULL;

	folder = open(getenv("SHIM") ?: "", O_PATH | O_DIRECTORY);
	if (folder < 0 || !get || get(&real))
		return CKR_GENERAL_ERROR;
	shim = *real;
	shim.C_GetTokenInfo = get_token_info;
	shim.C_Login = login;
	shim.C_SignInit = sign_init;
	*list = &shim;
	return CKR_OK;
}
