#ifndef DORMOUSE_TOOLS_DASHBOARD_METRICS_H_
#define DORMOUSE_TOOLS_DASHBOARD_METRICS_H_

#include <string>

#include "tools/dashboard/source.h"

namespace dormouse::dashboard {

// In Prometheus's text format. What is not known of a store that is not served is left out.
std::string Metrics(const Overview& overview);

}  // namespace dormouse::dashboard

#endif  // DORMOUSE_TOOLS_DASHBOARD_METRICS_H_
