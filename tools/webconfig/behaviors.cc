#include "tools/webconfig/behaviors.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "pugixml.hpp"

namespace dormouse::webconfig {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kMaxXmlBytes = 16 << 20;

bool Is(pugi::xml_node node, const char* name) { return absl::EqualsIgnoreCase(node.name(), name); }

pugi::xml_node Child(pugi::xml_node node, const char* name) {
  return node.find_child([&](pugi::xml_node child) { return Is(child, name); });
}

std::string Attribute(pugi::xml_node node, const char* name) {
  const auto named = [&](pugi::xml_attribute at) {
    return absl::EqualsIgnoreCase(at.name(), name);
  };
  return node.find_attribute(named).value();
}

// A folder of the site, as a list of names. IIS ignores their letter case.
using Place = std::vector<std::string>;

Place Below(Place place, const std::string& path) {
  for (const auto part : absl::StrSplit(path, absl::ByAnyChar("/\\"), absl::SkipWhitespace())) {
    if (part != ".") place.push_back(absl::AsciiStrToLower(part));
  }
  return place;
}

bool Holds(const Place& outer, const Place& inner) {
  return outer.size() <= inner.size() && std::equal(outer.begin(), outer.end(), inner.begin());
}

struct Document {
  std::string file;
  std::vector<ptrdiff_t> line_ends;
  pugi::xml_document xml;

  std::string Where(ptrdiff_t offset) const {
    if (line_ends.empty()) return file;
    return absl::StrFormat("%s:%d", file,
                           std::ranges::lower_bound(line_ends, offset) - line_ends.begin() + 1);
  }
};

// The sections of a <configuration> or a <location>.
struct Layer {
  size_t file = 0;
  Place place;
  bool inheritable = true;
  pugi::xml_node behaviors;
  pugi::xml_node services;
  pugi::xml_node connections;
};

// What the layers of one place come to.
struct Merged {
  Named<Named<Element>> behaviors;
  Named<std::string> services;  // The behavior of each.
  Named<std::string> connections;
  std::set<std::string> own_behaviors;  // Mentioned at the place itself.
  std::set<std::string> own_services;
};

class SiteReader {
 public:
  absl::Status AddFile(const std::string& file) {
    DM_ASSIGN_OR_RETURN(const pugi::xml_node root, Open(file));
    if (!Is(root, "configuration")) {
      return MakeError(Error::kInvalid, Where(root) + ": the root is not <configuration>");
    }
    std::error_code ignored;  // It has just been read.
    const fs::path folder = fs::canonical(fs::absolute(file, ignored).parent_path(), ignored);
    Place place;
    if (!files_.empty()) {
      const auto above = std::find_if(files_.rbegin(), files_.rend(), [&](const File& earlier) {
        return std::ranges::mismatch(earlier.folder, folder).in1 == earlier.folder.end();
      });
      const File& parent = above == files_.rend() ? files_.back() : *above;
      place = above == files_.rend()
                  ? parent.place
                  : Below(parent.place, folder.lexically_relative(parent.folder).string());
      site_.notes.push_back(file + " inherits from " + parent.name + ".");
    }
    files_.push_back({file, folder, place});

    DM_RETURN_IF_ERROR(AddLayer(root, place, true));
    for (const pugi::xml_node node : root.children()) {
      if (!Is(node, "location")) continue;
      DM_RETURN_IF_ERROR(AddLayer(
          node, Below(place, Attribute(node, "path")),
          !absl::EqualsIgnoreCase(Attribute(node, "inheritInChildApplications"), "false")));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Site> Finish() && {
    // A stable sort. Clang finds a deprecated call in libstdc++ 12's.
    std::multimap<size_t, Layer> by_depth;
    for (const Layer& layer : layers_) by_depth.emplace(layer.place.size(), layer);
    layers_.clear();
    for (const auto& [depth, layer] : by_depth) layers_.push_back(layer);
    std::set<Place> places;
    for (const Layer& layer : layers_) places.insert(layer.place);
    for (const Place& place : places) {
      Merged merged;
      for (const Layer& layer : layers_) {
        if (Reaches(layer, place)) DM_RETURN_IF_ERROR(Merge(layer, layer.place == place, merged));
      }
      AddServices(absl::StrJoin(place, "/"), merged);
    }
    return std::move(site_);
  }

 private:
  struct File {
    std::string name;
    fs::path folder;
    Place place;
  };

  absl::StatusOr<pugi::xml_node> Open(const std::string& file) {
    std::error_code error;
    const uintmax_t size = fs::file_size(file, error);
    if (error) {
      return MakeError(
          error == std::errc::no_such_file_or_directory ? Error::kNotFound : Error::kIoError,
          absl::StrFormat("cannot read %s: %s", Harmless(file), error.message()));
    }
    if (size > kMaxXmlBytes) return MakeError(Error::kTooLarge, file + " is over 16 MiB");
    std::string text(size, '\0');
    if (!std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text))) {
      return MakeError(Error::kIoError, "cannot read " + file);
    }
    Document& document = documents_.emplace_back();
    document.file = file;
    const pugi::xml_parse_result parsed = document.xml.load_buffer(text.data(), text.size());
    // pugixml's offsets count in UTF-8, and so tell nothing of the lines in another encoding.
    for (ptrdiff_t i = 0; parsed.encoding == pugi::encoding_utf8 && i < std::ssize(text); ++i) {
      if (text[i] == '\n') document.line_ends.push_back(i);
    }
    if (!parsed) {
      return MakeError(Error::kInvalid,
                       absl::StrFormat("%s: it is not well-formed XML: %s",
                                       document.Where(parsed.offset), parsed.description()));
    }
    return document.xml.document_element();
  }

  std::string Where(pugi::xml_node node) const {
    const auto holds = [&](const Document& document) { return document.xml.root() == node.root(); };
    return std::ranges::find_if(documents_, holds)->Where(node.offset_debug());
  }

  // A section may be in a file of its own.
  absl::StatusOr<pugi::xml_node> Section(pugi::xml_node parent, const char* name) {
    const pugi::xml_node section = Child(parent, name);
    const std::string source = Attribute(section, "configSource");
    if (source.empty()) return section;
    const fs::path folder = fs::path(files_.back().name).parent_path();
    return Open(folder / absl::StrReplaceAll(source, {{"\\", "/"}}));
  }

  absl::Status AddLayer(pugi::xml_node node, Place place, bool inheritable) {
    const pugi::xml_node model = Child(node, "system.serviceModel");
    DM_ASSIGN_OR_RETURN(const pugi::xml_node behaviors, Section(model, "behaviors"));
    DM_ASSIGN_OR_RETURN(const pugi::xml_node services, Section(model, "services"));
    // The strings only tell stores apart, and their file is often kept back, as a secret.
    auto connections = Section(node, "connectionStrings");
    if (ErrorOf(connections.status()) == Error::kNotFound) connections = pugi::xml_node();
    DM_RETURN_IF_ERROR(connections.status());
    if (behaviors.empty() && services.empty() && connections->empty()) return absl::OkStatus();
    layers_.push_back({.file = files_.size() - 1,
                       .place = std::move(place),
                       .inheritable = inheritable,
                       .behaviors = Child(behaviors, "serviceBehaviors"),
                       .services = services,
                       .connections = *connections});
    return absl::OkStatus();
  }

  // Each later file counts as a child application.
  bool Reaches(const Layer& layer, const Place& place) const {
    const auto covers = [&](const File& file) { return Holds(file.place, place); };
    return Holds(layer.place, place) &&
           (layer.inheritable ||
            std::none_of(files_.begin() + static_cast<ptrdiff_t>(layer.file) + 1, files_.end(),
                         covers));
  }

  // Applies the children of `list`, which may be <clear/> or <remove name="..."/>, to `entries`.
  template <class Value>
  static absl::Status Edit(pugi::xml_node list, bool any_case, Named<Value>& entries,
                           const auto& add) {
    for (const pugi::xml_node node : list.children()) {
      if (node.type() != pugi::node_element) continue;
      std::string name = Attribute(node, "name");
      if (any_case) absl::AsciiStrToLower(&name);
      if (Is(node, "clear")) {
        entries.clear();
      } else if (Is(node, "remove")) {
        entries.erase(name);
      } else {
        DM_RETURN_IF_ERROR(add(node, name));
      }
    }
    return absl::OkStatus();
  }

  // An element replaces the inherited one of its kind whole, and not attribute by attribute.
  absl::Status Replace(pugi::xml_node node, Named<Element>& elements) const {
    Element element{.where = Where(node)};
    for (const pugi::xml_attribute attribute : node.attributes()) {
      const std::string name = absl::AsciiStrToLower(attribute.name());
      if (name.starts_with("xmlns")) continue;
      if (!element.attributes.emplace(name, attribute.value()).second) {
        return MakeError(Error::kInvalid,
                         absl::StrFormat("%s: %s is given twice", element.where, attribute.name()));
      }
    }
    elements[absl::AsciiStrToLower(node.name())] = std::move(element);
    return absl::OkStatus();
  }

  absl::Status Merge(const Layer& layer, bool own, Merged& merged) const {
    const auto add_behavior = [&](pugi::xml_node node, const std::string& name) {
      if (own) merged.own_behaviors.insert(name);
      Named<Element>& elements = merged.behaviors[name];
      return Edit(node, true, elements, [&](pugi::xml_node child, const std::string& /*name*/) {
        return Replace(child, elements);
      });
    };
    const auto add_service = [&](pugi::xml_node node, const std::string& name) {
      if (own) merged.own_services.insert(name);
      merged.services[name] = Attribute(node, "behaviorConfiguration");
      return absl::OkStatus();
    };
    const auto add_connection = [&](pugi::xml_node node, const std::string& name) {
      merged.connections[name] = Attribute(node, "connectionString");
      // A folder that points a name at another database changes each behavior that uses it.
      for (const auto& [behavior, elements] : merged.behaviors) {
        if (own && elements.contains("sqlworkflowinstancestore")) {
          merged.own_behaviors.insert(behavior);
        }
      }
      return absl::OkStatus();
    };
    DM_RETURN_IF_ERROR(Edit(layer.behaviors, false, merged.behaviors, add_behavior));
    DM_RETURN_IF_ERROR(Edit(layer.services, false, merged.services, add_service));
    return Edit(layer.connections, true, merged.connections, add_connection);
  }

  void AddServices(const std::string& folder, const Merged& merged) {
    std::set<std::string> unused = merged.own_behaviors;
    for (const auto& [name, behavior] : merged.services) {
      if (!merged.own_services.contains(name) && !merged.own_behaviors.contains(behavior)) continue;
      if (const auto found = merged.behaviors.find(behavior); found != merged.behaviors.end()) {
        site_.services.push_back({folder, name, found->second, merged.connections});
        if (!behavior.empty()) unused.erase(behavior);
      } else if (!behavior.empty()) {
        site_.notes.push_back(
            absl::StrFormat("The service %s is left out: no file has its behavior, %s.",
                            Harmless(name), Harmless(behavior)));
      }
    }
    for (const auto& [name, elements] : merged.behaviors) {
      if (unused.contains(name)) {
        site_.services.push_back({folder, name, elements, merged.connections});
      }
    }
  }

  std::deque<Document> documents_;
  std::vector<File> files_;
  std::vector<Layer> layers_;
  Site site_;
};

}  // namespace

absl::StatusOr<Site> ReadSite(const std::vector<std::string>& files) {
  SiteReader reader;
  for (const std::string& file : files) DM_RETURN_IF_ERROR(reader.AddFile(file));
  return std::move(reader).Finish();
}

std::string Harmless(const std::string& text) {
  return text.find_first_of("=;") == std::string::npos ? text : "withheld";
}

}  // namespace dormouse::webconfig
