#include "symbolizer/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

namespace tfmemtrace {
namespace {

constexpr const char* kNotRegular = "it is not a regular file";

std::string DescribeErrno() {
  return errno == ENOENT ? "it does not exist here"
                         : fmt::format("it cannot be read ({})", std::strerror(errno));
}

}  // namespace

ElfFile::ElfFile(std::string path) : path_(std::move(path)) { problem_ = Open(); }

std::string ElfFile::Open() {
  // Merely opening a device can have effects, and opening a FIFO blocks.
  struct stat status;
  if (stat(path_.c_str(), &status) != 0) return DescribeErrno();
  if (!S_ISREG(status.st_mode)) return kNotRegular;
  const int descriptor = open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (descriptor < 0) return DescribeErrno();
  std::string problem = Map(descriptor);
  close(descriptor);
  return problem;
}

std::string ElfFile::Map(int descriptor) {
  struct stat status;
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return kNotRegular;
  size_ = status.st_size;
  modified_ns_ = status.st_mtim.tv_sec * uint64_t{1'000'000'000} + status.st_mtim.tv_nsec;

  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  // Files under /proc claim to be empty, and reading some of them consumes what they hold.
  if (size_ >= sizeof(Elf64_Ehdr)) elf_.reset(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr));
  if (elf_kind(elf()) != ELF_K_ELF || elf64_getehdr(elf()) == nullptr) {
    return "it is not a 64-bit ELF file";
  }
  elf_cntl(elf(), ELF_C_FDDONE);  // A job can have more modules than we may have descriptors.
  return {};
}

std::string_view ElfFile::BuildId() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf(), &bytes);
  return size > 0 ? std::string_view(static_cast<const char*>(bytes), size) : std::string_view();
}

Elf_Scn* ElfFile::SectionOfType(uint32_t type) const {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf(), section)) != nullptr;) {
    const Elf64_Shdr* header = elf64_getshdr(section);
    if (header != nullptr && header->sh_type == type) return section;
  }
  return nullptr;
}

bool ElfFile::HasDwarf() const {
  size_t names = 0;
  elf_getshdrstrndx(elf(), &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf(), section)) != nullptr;) {
    const Elf64_Shdr* header = elf64_getshdr(section);
    const char* name = header != nullptr ? elf_strptr(elf(), names, header->sh_name) : nullptr;
    if (name != nullptr && std::string_view(name).ends_with("debug_info")) {  // Or .zdebug_info.
      return header->sh_type != SHT_NOBITS;
    }
  }
  return false;
}

}  // namespace tfmemtrace
