<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:model="info:fedora/fedora-system:def/model#">
  <rdf:Description rdf:about="info:fedora/example:harbour-map">
    <model:hasModel rdf:resource="info:fedora/afmodel:Image"/>
  </rdf:Description>
</rdf:RDF>
