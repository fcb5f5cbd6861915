<premis xmlns="http://www.loc.gov/premis/v3">
  <object>
    <objectIdentifier>
      <objectIdentifierType>hdl</objectIdentifierType>
      <objectIdentifierValue>7</objectIdentifierValue>
    </objectIdentifier>
    <originalName> objects/brief é.txt </originalName>
  </object>
  <event>
    <eventIdentifier>
      <eventIdentifierType>own</eventIdentifierType>
      <eventIdentifierValue>1</eventIdentifierValue>
    </eventIdentifier>
    <eventType>capture</eventType>
    <eventDateTime>2019-07-04</eventDateTime>
    <eventOutcomeInformation><eventOutcome>good</eventOutcome></eventOutcomeInformation>
    <linkingAgentIdentifier>
      <linkingAgentIdentifierType>lab</linkingAgentIdentifierType>
      <linkingAgentIdentifierValue>L</linkingAgentIdentifierValue>
    </linkingAgentIdentifier>
    <linkingObjectIdentifier>
      <linkingObjectIdentifierType>hdl</linkingObjectIdentifierType>
      <linkingObjectIdentifierValue>7</linkingObjectIdentifierValue>
    </linkingObjectIdentifier>
  </event>
  <agent>
    <agentIdentifier>
      <agentIdentifierType>lab</agentIdentifierType>
      <agentIdentifierValue>L</agentIdentifierValue>
    </agentIdentifier>
    <agentName>Scan &amp; Co</agentName>
  </agent>
</premis>
