#include "runtime/v8/heap.h"
