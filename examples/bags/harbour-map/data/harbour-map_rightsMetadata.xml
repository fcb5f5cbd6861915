<rightsMetadata>
  <access type="read"><machine><group>public</group></machine></access>
</rightsMetadata>
