#include <nlohmann/json.hpp>
#include "harness/report/formats/formats.h"
#include "harness/report/pages/render.h"
#include "harness/report/pages/view.h"

namespace nightbench {

ReportFiles TemplateFormats(const Publication& night) {
  const nlohmann::json view = ViewOf(night.outcome, night.history, night.results);
  ReportFiles files;
  for (const char* name : {"report.html", "report.md", "junit.xml"})
    files[name] = Render(name, view);
  return files;
}

}  // namespace nightbench
