description: Issues of a software company's Jira help desk, as an issue table and a changelog
source:
  file: jira-helpdesk/issues_change_history.csv.gz
credit: 'Abdellatif, Mendeley Data'
doi: 10.17632/btm76zndnt
licence: CC BY 4.0
raw_export: true
columns:
  case_table: jira-helpdesk/issues.csv.gz
  # Each project has its own end status, which leakage detection mistakes for a backfilled value.
  keep: issue_proj
  end_activity: [closed, done]
