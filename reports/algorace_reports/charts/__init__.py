"""seaborn charts as inline SVG. Titles and legends are HTML, so that they wrap on a narrow page."""

from algorace_reports.charts.seaborn_import import import_seaborn

import_seaborn()
