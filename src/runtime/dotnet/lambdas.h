/*
 * The compiler does not say where the expression is that an inlined method returns. For most
 * lambdas that is all their code, so the library that calls them would get their time. But a lambda
 * is inlined under a guard, which shows both which one it is and where its code lies.
 */
#pragma once

#include "remote/reader.h"
#include "runtime/dotnet/code_map.h"

/*
 * Reads a body from its process, and gives that code to its lambdas, with the offset IL_RESULT. The
 * code after it gets the statement of the guard.
 */
void lambdas_claim_results(struct code_map *map, struct remote_reader *reader, uint64_t address,
			   uint32_t size);
