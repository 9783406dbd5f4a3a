description: Status changes of bug reports in the Bugzilla of Eclipse
source:
  file: eclipse-bugs/status.csv.gz
credit: Lamkanfi et al., MSR 2013 (github.com/ansymo/msr2013-bug_dataset)
licence: unknown
raw_export: true
columns:
  case: bug
  end_activity: [RESOLVED, VERIFIED, CLOSED]
