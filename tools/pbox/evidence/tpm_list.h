/* SPDX-License-Identifier: GPL-2.0 */
/* What is used of tpm2-tss.  The includer defines FUNCTION(member, symbol). */
FUNCTION(Tss2_RC_Decode, Tss2_RC_Decode);
FUNCTION(Tss2_TctiLdr_Initialize, Tss2_TctiLdr_Initialize);
FUNCTION(Tss2_TctiLdr_Finalize, Tss2_TctiLdr_Finalize);
FUNCTION(Esys_Initialize, Esys_Initialize);
FUNCTION(Esys_GetCapability, Esys_GetCapability);
FUNCTION(Esys_TR_FromTPMPublic, Esys_TR_FromTPMPublic);
FUNCTION(Esys_ReadPublic, Esys_ReadPublic);
FUNCTION(Esys_Sign, Esys_Sign);
FUNCTION(Esys_CreatePrimary, Esys_CreatePrimary);
FUNCTION(Esys_EvictControl, Esys_EvictControl);
FUNCTION(Esys_FlushContext, Esys_FlushContext);
#undef FUNCTION
