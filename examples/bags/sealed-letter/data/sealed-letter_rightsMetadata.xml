<rightsMetadata>
  <access type="read"><machine><group>public</group></machine></access>
  <embargo><machine><date>2099-01-01</date></machine></embargo>
</rightsMetadata>
