description: Incidents from the ServiceNow system of an IT company
source:
  file: incident_event_log.zip
  url: https://github.com/Venu212/Predicting-time-to-close-incident-Azure-ML-Capstone/raw/58f1efd348e32262607b1f4647800404fc4a2315/data/incident_event_log.zip
  checksum: sha256:6294e29a311647306bfdfc85783f7df66517c197b9cd49aa5ee36ba9c525d1d6
credit: 'UCI Machine Learning Repository: Incident management process enriched event log'
doi: 10.24432/C57S4H
licence: CC BY 4.0
columns:
  case: number
  activity: incident_state
  timestamp: sys_updated_at
  resource: sys_updated_by
  date_format: day-first
excluded:
  closed_at: 'leakage: it is filled in when the incident is closed'
  closed_code: 'leakage: it is filled in when the incident is closed'
  resolved_at: 'leakage: it is filled in when the incident is resolved'
  resolved_by: 'leakage: it is filled in when the incident is resolved'
counts:
  cases: 24918
  events: 141712
  activities: 9
