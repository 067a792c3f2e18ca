/*
 * Spells a method as its C# source does. That undoes the runtime's notation for types, and the
 * names that the compiler invents for lambdas, local functions, iterators and async methods.
 */
#pragma once

/*
 * Takes the runtime's spellings, such as "instance int32", "Shop+<>c", "<Total>b__3_0" and "(class
 * Order)", and gives "Shop.Total.lambda#1(Order)". Free the result with g_free().
 */
char *csharp_method_name(const char *result, const char *type, const char *name,
			 const char *parameters);
