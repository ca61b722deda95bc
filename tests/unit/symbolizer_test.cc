// Readable names. tests/symbolizer has the tests that need files.
#include <string>

#include "symbolizer/demangle.h"
#include "tests/unit/catch.h"

namespace tfmemtrace {
namespace {

TEST_CASE("symbols lose their parameters, versions and clone suffixes") {
  CHECK(ReadableName("_ZNK2ns5Queue4SizeEv") == "ns::Queue::Size");
  CHECK(ReadableName("_ZN2ns4GrowEm.isra.0.cold") == "ns::Grow");
  CHECK(ReadableName("_Znwm@@GLIBCXX_3.4") == "operator new");
  CHECK(ReadableName("_ZN12_GLOBAL__N_14NameB5cxx11Ev") == "(anonymous namespace)::Name");
  CHECK(ReadableName("grow.constprop.0") == "grow");
  CHECK(ReadableName("memcpy@GLIBC_2.2.5") == "memcpy");
}

TEST_CASE("names that are not C++ stay as they are") {
  CHECK(ReadableName("f") == "f");
  CHECK(ReadableName("runtime.main") == "runtime.main");
  CHECK(ReadableName("_Z") == "_Z");
  CHECK(ReadableName("").empty());
}

TEST_CASE("return types go") {
  CHECK(ShortName("std::pair<int, char const*> ns::Make<int>(int)") == "ns::Make<int>");
  CHECK(ShortName("unsigned long const& Max<unsigned long>(int)") == "Max<unsigned long>");
  CHECK(ShortName("void (*Handler<int>(int))(char)") == "Handler<int>");
  CHECK(ShortName("decltype (({parm#1}.size)()) Size<A>(A)") == "Size<A>");
  CHECK(ShortName("std::enable_if<(1)<(2), void>::type F<1>()") == "F<1>");
  CHECK(ShortName("non-virtual thunk to A::Run() const") == "A::Run");
}

TEST_CASE("operators keep their signs") {
  CHECK(ShortName("A::operator()(int) const &") == "A::operator()");
  CHECK(ShortName("A::operator->()") == "A::operator->");
  CHECK(ShortName("bool operator< <A>(A, A)") == "operator< <A>");
  CHECK(ShortName("S& operator<< <A>(S&, A)") == "operator<< <A>");
  CHECK(ShortName("operator delete[](void*)") == "operator delete[]");
  CHECK(ShortName("A::operator unsigned long() const") == "A::operator unsigned long");
  CHECK(ShortName("F<A::operator()<2>()::B>::Run()") == "F<A::operator()<2>()::B>::Run");
  CHECK(ShortName("ns::cooperator<int>::Run()") == "ns::cooperator<int>::Run");
}

TEST_CASE("lambdas keep their number and their function") {
  CHECK(
      ShortName("A::Run(int) const::{lambda(B<int> const&)#2}::operator()(B<int> const&) const") ==
      "A::Run::{lambda#2}::operator()");
}

TEST_CASE("long template arguments are left out") {
  CHECK(ShortName("void Run<" + std::string(100, 'x') + ">(int)") == "Run<...>");
  const std::string too_long_to_demangle = "_ZN5Eigen4EvalI" + std::string(5000, 'i') + "E3runEv";
  const std::string name = ReadableName(too_long_to_demangle);
  CHECK(name.starts_with("Eigen::Eval<...>"));
}

TEST_CASE("text with unmatched brackets is kept whole") {
  for (const char* text : {"A<int", "F(int", "{lambda(", "A<(>", "A[", ")"}) {
    CHECK(ShortName(text) == text);
  }
}

}  // namespace
}  // namespace tfmemtrace
