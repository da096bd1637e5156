// Built twice with one soname, as two versions of a library that differ in speed.
extern "C" double FakeLibraryFactor() { return FAKE_LIBRARY_FACTOR; }
