#include "harness/builds/elf.h"

#include <elf.h>

#include <cstring>
#include <fstream>
#include <optional>
#include <vector>

namespace nightbench {
namespace {

template <typename T>
std::optional<T> ReadAt(std::ifstream& file, uint64_t offset) {
  T value{};
  file.seekg(static_cast<std::streamoff>(offset));
  if (!file.read(reinterpret_cast<char*>(&value), sizeof value)) return std::nullopt;
  return value;
}

std::optional<Elf64_Ehdr> ReadHeader(std::ifstream& file) {
  const auto header = ReadAt<Elf64_Ehdr>(file, 0);
  const bool fits = header && std::memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
                    header->e_ident[EI_CLASS] == ELFCLASS64;
  return fits ? header : std::nullopt;
}

std::string TextAt(std::ifstream& file, uint64_t offset) {
  std::string text;
  std::getline(file.seekg(static_cast<std::streamoff>(offset)), text, '\0');
  return text;
}

// Where the soname is once the file is loaded.
std::optional<uint64_t> SonameAddress(std::ifstream& file, const Elf64_Phdr& dynamic) {
  uint64_t strings = 0;
  std::optional<uint64_t> name;
  for (uint64_t at = 0; at < dynamic.p_filesz; at += sizeof(Elf64_Dyn)) {
    const auto entry = ReadAt<Elf64_Dyn>(file, dynamic.p_offset + at);
    if (!entry || entry->d_tag == DT_NULL) break;
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    if (entry->d_tag == DT_SONAME) name = entry->d_un.d_val;
  }
  return name ? std::optional(strings + *name) : std::nullopt;
}

}  // namespace

bool IsElf(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return ReadHeader(file).has_value();
}

ElfNames ReadElfNames(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  const auto header = ReadHeader(file);
  if (!header) return {};
  ElfNames names;
  std::optional<uint64_t> soname;
  std::vector<Elf64_Phdr> loaded;
  for (int i = 0; i < header->e_phnum; ++i) {
    const auto segment = ReadAt<Elf64_Phdr>(file, header->e_phoff + i * sizeof(Elf64_Phdr));
    if (!segment) return {};
    if (segment->p_type == PT_INTERP) names.interpreter = TextAt(file, segment->p_offset);
    if (segment->p_type == PT_DYNAMIC) soname = SonameAddress(file, *segment);
    if (segment->p_type == PT_LOAD) loaded.push_back(*segment);
  }
  for (const Elf64_Phdr& segment : loaded) {
    if (soname && *soname >= segment.p_vaddr && *soname - segment.p_vaddr < segment.p_filesz) {
      names.soname = TextAt(file, *soname - segment.p_vaddr + segment.p_offset);
    }
  }
  return names;
}

}  // namespace nightbench
