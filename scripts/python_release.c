/*
 * Prints one row of src/runtime/cpython/releases.h. scripts/python-releases compiles it against the
 * headers of each release of CPython.
 */
#define Py_BUILD_CORE
#include <Python.h>

#include <frameobject.h>
#include <opcode.h>
#include <pycore_interp.h>
#include <pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#endif

#define SHOW(name, value) printf("\t\t\t.%s = %zu,\n", #name, (size_t)(value))
#define MEMBER(name, type, member) SHOW(name, offsetof(type, member))
#define IN_TABLE(name, entry) MEMBER(name, _Py_DebugOffsets, entry)

static int text_kind_shift(void)
{
	PyASCIIObject text = { .state.kind = 1 };
	unsigned state;

	memcpy(&state, &text.state, sizeof(state));
	return __builtin_ctz(state);
}

static void show_constants(void)
{
	SHOW(minor, PY_MINOR_VERSION);
#ifdef Py_GIL_DISABLED
	SHOW(is_free_threaded, 1);
#endif
#if PY_MINOR_VERSION >= 14
	SHOW(entry_owner, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
	SHOW(entry_owner, FRAME_OWNED_BY_CSTACK);
#endif
	SHOW(text_kind_shift, text_kind_shift());
	SHOW(wide_text_extra, sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject));
	SHOW(return_value, RETURN_VALUE);
#ifdef RETURN_CONST
	SHOW(return_constant, RETURN_CONST);
#endif
}

#if PY_MINOR_VERSION >= 13
static void show_offsets(void)
{
	IN_TABLE(runtime_interpreters, runtime_state.interpreters_head);
	IN_TABLE(interpreter_next, interpreter_state.next);
	IN_TABLE(interpreter_threads, interpreter_state.threads_head);
	IN_TABLE(thread_next, thread_state.next);
	IN_TABLE(thread_id, thread_state.native_thread_id);
	IN_TABLE(thread_frame, thread_state.current_frame);
	IN_TABLE(frame_size, interpreter_frame.localsplus);
	IN_TABLE(frame_previous, interpreter_frame.previous);
	IN_TABLE(frame_code, interpreter_frame.executable);
	IN_TABLE(frame_instruction, interpreter_frame.instr_ptr);
	IN_TABLE(frame_entry, interpreter_frame.owner);
	IN_TABLE(object_type, pyobject.ob_type);
	IN_TABLE(object_size, bytes_object.ob_size);
	IN_TABLE(code_name, code_object.qualname);
	IN_TABLE(code_file, code_object.filename);
	IN_TABLE(code_lines, code_object.linetable);
	IN_TABLE(code_first_line, code_object.firstlineno);
	IN_TABLE(code_locals, code_object.localsplusnames);
	IN_TABLE(code_bytecode, code_object.co_code_adaptive);
	IN_TABLE(code_size, code_object.co_code_adaptive);
	IN_TABLE(bytes_data, bytes_object.ob_sval);
	IN_TABLE(text_length, unicode_object.length);
	IN_TABLE(text_state, unicode_object.state);
	IN_TABLE(ascii_data, unicode_object.asciiobject_size);
#if PY_MINOR_VERSION >= 14
	IN_TABLE(frame_copy, interpreter_frame.tlbc_index);
	IN_TABLE(code_copies, code_object.co_tlbc);
#endif
	_Static_assert(offsetof(PyCodeObject, co_localsplusnames) -
				       offsetof(PyCodeObject, co_version) <=
			       8,
		       "");
}
#else
#if PY_MINOR_VERSION >= 11
static void show_threads_and_frames(void)
{
	MEMBER(interpreter_threads, PyInterpreterState, threads.head);
	MEMBER(thread_id, PyThreadState, native_thread_id);
	MEMBER(thread_cframe, PyThreadState, cframe);
	MEMBER(cframe_frame, _PyCFrame, current_frame);
	MEMBER(cframe_previous, _PyCFrame, previous);
	MEMBER(frame_size, _PyInterpreterFrame, localsplus);
	MEMBER(frame_previous, _PyInterpreterFrame, previous);
	MEMBER(frame_code, _PyInterpreterFrame, f_code);
	MEMBER(frame_instruction, _PyInterpreterFrame, prev_instr);
#if PY_MINOR_VERSION == 11
	MEMBER(frame_entry, _PyInterpreterFrame, is_entry);
#else
	MEMBER(frame_entry, _PyInterpreterFrame, owner);
	MEMBER(code_locals, PyCodeObject, co_localsplusnames);
	_Static_assert(offsetof(PyCodeObject, co_localsplusnames) -
				       offsetof(PyCodeObject, co_version) <=
			       8,
		       "");
#endif
	MEMBER(code_name, PyCodeObject, co_qualname);
	MEMBER(code_lines, PyCodeObject, co_linetable);
	MEMBER(code_bytecode, PyCodeObject, co_code_adaptive);
	MEMBER(code_size, PyCodeObject, co_code_adaptive);
}
#else
static void show_threads_and_frames(void)
{
	MEMBER(interpreter_threads, PyInterpreterState, tstate_head);
	MEMBER(thread_id, PyThreadState, thread_id);
	MEMBER(thread_frame, PyThreadState, frame);
	MEMBER(frame_size, PyFrameObject, f_blockstack);
	MEMBER(frame_previous, PyFrameObject, f_back);
	MEMBER(frame_code, PyFrameObject, f_code);
	MEMBER(frame_instruction, PyFrameObject, f_lasti);
	MEMBER(code_name, PyCodeObject, co_name);
	MEMBER(code_bytecode, PyCodeObject, co_code);
	SHOW(code_size, sizeof(PyCodeObject));
#if PY_MINOR_VERSION == 10
	MEMBER(thread_cframe, PyThreadState, cframe);
	MEMBER(cframe_previous, CFrame, previous);
	MEMBER(code_lines, PyCodeObject, co_linetable);
#else
	MEMBER(code_lines, PyCodeObject, co_lnotab);
#endif
}
#endif

static void show_offsets(void)
{
	MEMBER(runtime_interpreters, _PyRuntimeState, interpreters.head);
	MEMBER(interpreter_next, PyInterpreterState, next);
	MEMBER(thread_next, PyThreadState, next);
	show_threads_and_frames();
	MEMBER(object_type, PyObject, ob_type);
	MEMBER(object_size, PyVarObject, ob_size);
	MEMBER(code_file, PyCodeObject, co_filename);
	MEMBER(code_first_line, PyCodeObject, co_firstlineno);
	MEMBER(bytes_data, PyBytesObject, ob_sval);
	MEMBER(text_length, PyASCIIObject, length);
	MEMBER(text_state, PyASCIIObject, state);
	SHOW(ascii_data, sizeof(PyASCIIObject));
}
#endif

int main(void)
{
	puts("\t{\n\t\t.is = {");
	show_constants();
	puts("\t\t},\n\t\t.at = {");
	show_offsets();
	puts("\t\t},\n\t},");
	return 0;
}
