<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="series" timestamp="2027-01-04T15:08:38+00:00" tests="2" failures="1" errors="0">
    <testcase classname="hil.series" name="series/slow" time="0.031">
      <system-out>final.distance_m = 0.3332393340037652
Report: stored/suite/series/slow/report.html</system-out>
    </testcase>
    <testcase classname="hil.series" name="series/too-fast" time="0.031">
      <failure message="final.distance_m is 1.25, above the limit of 1." type="fail">final.distance_m is 1.25, above the limit of 1.</failure>
      <system-out>final.distance_m = 1.249735991249162
Report: stored/suite/series/too-fast/report.html</system-out>
    </testcase>
  </testsuite>
</testsuites>